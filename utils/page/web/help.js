// The list of keys, made from the tables that give them their actions.

const KEY_NAMES = {
  ArrowLeft: '←',
  ArrowRight: '→',
  ArrowUp: '↑',
  ArrowDown: '↓',
  Escape: 'Esc',
  PageUp: 'PgUp',
  PageDown: 'PgDn',
};

const isKeyWanted = row => row.isWanted?.() ?? true;

function showHelp(sections) {
  const dialog = byId('help');
  const makeKeys = keys => make('kbd', {}, keys.map(key => KEY_NAMES[key] ?? key).join(' '));

  fill(
    dialog,
    make('h2', {}, 'Keys'),
    make(
      'div.columns',
      {},
      sections.map(({ title, keys }) =>
        make(
          'section',
          {},
          make('h3', {}, title),
          makeFacts(keys.filter(isKeyWanted).map(row => [makeKeys(row.keys), row.help])),
        ),
      ),
    ),
    make('button', { click: () => dialog.close() }, 'Close'),
  );
  dialog.showModal();
}
