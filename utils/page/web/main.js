// Starting the page, its tabs, and the keys that work in all of them.

const isEmbedded = window !== top;

let shownTabs = [];
let currentTab = null;

const currentView = () => currentTab?.view;

function showTab(id) {
  currentTab = shownTabs.find(tab => tab.id === id) ?? currentTab ?? shownTabs[0];
  for (const tab of shownTabs) {
    tab.panel.hidden = tab !== currentTab;
    tab.button.setAttribute('aria-selected', tab === currentTab);
  }
  showTooltip();
  placeSummary();
  currentTab.view ??= currentTab.create(currentTab.panel);

  // A page in a notebook must not take the keyboard, or scroll to itself, as it opens.
  if (!isEmbedded || document.hasFocus()) currentTab.view.element.focus();

  // What was picked in the last tab is not this one's, but its function is.
  select(state.selected);
  currentTab.view.update('tab');
  if (state.selected !== NONE) currentTab.view.reveal();
}

function toggleTheme() {
  setTheme(document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark');
}

function step(direction) {
  if (state.query || state.selected !== NONE) currentView()?.step(direction);
  else showToast('Search for a function, or select one, first.');
}

function clearOneThing() {
  if (!state.query) select(NONE);
  search((byId('search').value = ''));
}

function openHelp() {
  const flames = shownTabs.filter(tab => tab.keys[0] === FLAME_KEYS[0]);
  const keys = [...new Set(flames.flatMap(tab => tab.keys))];
  const distinct = shownTabs.flatMap(tab =>
    !flames.includes(tab) ? tab : tab === flames[0] ? { title: 'Flame graphs', keys } : [],
  );

  showHelp([{ title: 'Everywhere', keys: pageKeys() }, ...distinct]);
}

function pageKeys() {
  return [
    {
      keys: shownTabs.map((tab, i) => String(i + 1)),
      help: 'choose a tab',
      run: (view, key) => showTab(shownTabs[key - 1].id),
    },
    { keys: ['/'], help: 'search', run: () => byId('search').select() },
    {
      keys: ['n', 'N'],
      help: 'next, previous match, or frame of the selected function',
      run: (view, key) => step(key === 'n' ? 1 : -1),
    },
    { keys: ['Escape'], help: 'clear the search, then the selection', run: clearOneThing },
    { keys: ['Tab'], help: 'on to the callers and callees' },
    { keys: ['u'], help: 'hide or show the summary', isWanted: hasSummary, run: toggleSummary },
    { keys: ['i'], help: 'hide or show the details', run: toggleDetails },
    { keys: ['t'], help: 'light or dark', run: toggleTheme },
    { keys: ['?'], help: 'this list', run: openHelp },
  ];
}

function onSearchKey(event) {
  if (event.isComposing || (event.key !== 'Enter' && event.key !== 'Escape')) return;
  event.preventDefault();
  currentView()?.element.focus();
  if (event.key === 'Escape') search((event.target.value = ''));
  else step(event.shiftKey ? -1 : 1);
}

function onKey(event) {
  const { key, target } = event;

  // AltGr, which some keyboards need for brackets, is Ctrl and Alt together.
  if (event.metaKey || event.ctrlKey !== event.altKey || byId('help').open) return;
  if (target === byId('search')) {
    onSearchKey(event);
    return;
  }

  // Buttons and the details keep the keys that press and scroll them.
  const isElsewhere =
    key.length > 1 && target !== document.body && target !== currentView()?.element;
  const rows = [...pageKeys(), ...(currentTab && !isElsewhere ? currentTab.keys : [])];
  const row = rows.find(each => each.run && each.keys.includes(key) && isKeyWanted(each));

  if (!row) return;
  event.preventDefault();
  showTooltip();
  row.run(currentView(), key);
}

function startTabs() {
  if (!data.tracks.count) {
    fill(byId('panels'), make('p.message', {}, 'There are no calls to show.'));
    shownTabs = tabs.filter(tab => tab.isWanted?.());
  } else {
    byId('loading').remove();
    shownTabs = tabs.filter(tab => tab.isWanted?.() ?? true);
  }
  shownTabs.forEach((tab, i) => {
    tab.button = make(
      'button',
      { role: 'tab', title: `Key ${i + 1}`, click: () => showTab(tab.id) },
      tab.title,
    );
    tab.panel = make('div', { role: 'tabpanel', id: tab.id, 'aria-label': tab.title });
    tab.isWide ||= isEmbedded; // A notebook has the summary above the page.
    byId('tabs').append(tab.button);
    byId('panels').append(tab.panel);
  });
  listeners.push(change => currentView()?.update(change));
  if (shownTabs.length) showTab(isComparison() ? 'difference' : state.weight ? 'flame' : 'timeline');
}

async function start() {
  const dark = matchMedia('(prefers-color-scheme: dark)');
  const followSystem = () => setTheme(dark.matches ? 'dark' : 'light');

  followSystem();
  dark.addEventListener('change', followSystem);
  await loadData();
  readWidths();
  state.weight = data.memory?.weight[0] ?? 0;
  startFolding();
  startNotices();
  startSummary();
  startDetails();
  startTabs();
  byId('search').addEventListener('input', event => search(event.target.value));
  byId('theme').addEventListener('click', toggleTheme);
  byId('show-help').addEventListener('click', openHelp);
  addEventListener('keydown', onKey);
}

const started = start().catch(error => {
  fill(byId('panels'), make('p.message', {}, `This page cannot be shown: ${error.message}`));
  throw error;
});
