/*
 * A flame graph in SVG, with the root at the top. Each frame is an <svg> of its own, which clips
 * its text, and is placed in percentages. So it fits any window, and is right without its script.
 */
#include <inttypes.h>
#include <math.h>

#include "utils/analysis/labels.h"
#include "utils/base/units.h"
#include "utils/export/export.h"

#define ROW_HEIGHT 18u
#define HEADER_HEIGHT 52u

/* A frame with less than this part of the time is left out, and one with less than that unnamed. */
#define THINNEST 20000u
#define THINNEST_NAMED 100u

/* Drawing costs a browser far more than it does here. */
#define MAX_FRAMES 100000u

static const char *const escapes[] = {
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "\ufffe", "\\ufffe", "\uffff", "\\uffff", NULL,
};

static const char style[] = "<style>text{font:12px sans-serif;fill:#111;white-space:pre}"
			    ".frame,#search{cursor:pointer}.frame rect{stroke:#fff}"
			    ".frame:hover rect{stroke:#111}.found rect{fill:#f56fdc}"
			    ".thin text{display:none}</style>\n";

/* No text of the trace's gets into it. */
static const char script[] =
	"<script><![CDATA[\n"
	"const search = document.getElementById('search');\n"
	"const frames = [...document.querySelectorAll('.frame')].map(box => ({box,\n"
	"  x: parseFloat(box.getAttribute('x')), width: parseFloat(box.getAttribute('width')),\n"
	"  name: box.querySelector('text').textContent}));\n"
	"function zoom(to) {\n"
	"  for (const {box, x, width} of frames) {\n"
	"    const left = Math.max(0, (x - to.x) / to.width * 100);\n"
	"    const right = Math.min(100, (x + width - to.x) / to.width * 100);\n"
	"    box.style.display = right - left > 0.005 ? '' : 'none';\n"
	"    box.classList.toggle('thin', right - left < 1);\n"
	"    box.setAttribute('x', left + '%');\n"
	"    box.setAttribute('width', Math.max(0, right - left) + '%');\n"
	"  }\n"
	"}\n"
	"function find(text) {\n"
	"  let share = 0, end = 0;\n"
	"  for (const {box, x, width, name} of frames.slice(1)) {\n"
	"    const found = text !== '' && name.includes(text);\n"
	"    box.classList.toggle('found', found);\n"
	"    if (found && x + width / 2 > end) [share, end] = [share + width, x + width];\n"
	"  }\n"
	"  search.textContent = text ? `${text}: ${share.toFixed(1)}%` : 'Search (/)';\n"
	"}\n"
	"for (const frame of frames) frame.box.onclick = () => zoom(frame);\n"
	"search.onclick = () => find(prompt('Mark the functions whose names contain:') || '');\n"
	"onkeydown = event => {\n"
	"  if (event.key === '/') search.onclick(event.preventDefault());\n"
	"  if (event.key === 'Escape') zoom(frames[0]);\n"
	"};\n"
	"find('');\n"
	"document.documentElement.setAttribute('width', '100%');\n"
	"]]></script>\n";

struct frame {
	uint32_t node;
	uint32_t depth;
	uint64_t start; /* in nanoseconds from the left */
};

struct flamegraph {
	struct export_job *job;
	struct output *out;
	const struct trace *trace;
	const struct tree_node *nodes;
	double whole;
	ARRAY(struct frame) frames; /* depth first */
	uint32_t rows;
	uint32_t top; /* of the first row */
	size_t left_out;
	uint64_t *widths; /* by node */
};

/* In the logical tree, children may take longer than their parent. Their self times always fit. */
static uint64_t *find_widths(const struct tree *tree)
{
	uint64_t *widths = memory_zeroed(tree->nodes.count, sizeof(*widths));

	for (size_t i = tree->nodes.count; i-- > 1;) {
		widths[i] += tree->nodes.items[i].self;
		widths[tree->nodes.items[i].parent] += widths[i];
	}
	return widths;
}

static void lay_out(struct flamegraph *graph, const struct tree *tree)
{
	AUTO_FREE uint64_t *starts = memory_zeroed(tree->nodes.count, sizeof(*starts));

	array_add(&graph->frames);
	tree_for_each(at, depth, tree) {
		const struct tree_node *node = &graph->nodes[at];

		/* That of a parent moves on to where its next child starts. */
		starts[at] = starts[node->parent];
		starts[node->parent] += graph->widths[at];
		if ((double)graph->widths[at] * THINNEST < graph->whole) {
			graph->left_out += !node->folded;
			continue;
		}
		*array_add(&graph->frames) = (struct frame){ at, depth, starts[at] };
		graph->rows = depth > graph->rows ? depth : graph->rows;
	}
	graph->rows++;
}

static void put_text(struct output *out, const char *text)
{
	AUTO_FREE char *safe = text_escape(text, TEXT_TERMINAL);

	export_replacing(out, safe, escapes);
}

/* The same function has the same shade everywhere, so that the eye can follow it. */
static double shade_of(const char *name)
{
	uint32_t hash = 0;

	for (; *name; name++)
		hash = (hash + (uint8_t)*name) * 0x9e3779b1u;
	return 0.45 + 0.45 * hash / UINT32_MAX;
}

static void put_frame(const struct flamegraph *graph, const struct frame *frame, char **labels)
{
	struct output *out = graph->out;
	const struct tree_node *node = &graph->nodes[frame->node];
	const struct function *function = &graph->trace->functions.items[node->function];
	bool is_root = frame->node == TREE_ROOT;
	const char *unit = graph->job->weight == WEIGHT_TIME ? "ns" : "bytes";
	double share = is_root ? 100 : 100 * (double)graph->widths[frame->node] / graph->whole;

	output_format(out,
		      "<svg class=\"frame%s\" x=\"%.7f%%\" y=\"%u\" width=\"%.7f%%\" height=\"%u\" "
		      "data-calls=\"%" PRIu64 "\" data-total-%s=\"%" PRIu64 "\" "
		      "data-self-%s=\"%" PRIu64 "\"><title>",
		      share * THINNEST_NAMED < 100 ? " thin" : "",
		      100 * (double)frame->start / graph->whole,
		      graph->top + frame->depth * ROW_HEIGHT, share, ROW_HEIGHT, node->calls, unit,
		      node->total, unit, node->self);
	put_text(out, is_root ? "all threads" : labels[node->function]);
	output_format(out, "\n%s (%.2f%%)", export_time(graph->job, node->total, node->tracer).text,
		      share);
	if (!is_root) {
		output_format(out, ", self %s, ",
			      export_time(graph->job, node->self, node->self_tracer).text);
		export_put_calls(out, function, &node->counts);
	}
	output_format(out,
		      "</title><rect width=\"100%%\" height=\"100%%\" fill=\"#%06x\"/>"
		      "<text x=\"4\" y=\"13\">",
		      is_root ? 0xdddddd
			      : export_colour(function->kind, shade_of(function_shown(function))));
	put_text(out, is_root ? "all threads" : function_shown(function));
	output_string(out, "</text></svg>\n");
}

static void put_legend(const struct flamegraph *graph)
{
	const struct function *functions = graph->trace->functions.items;
	uint32_t kinds = 0, x = 4;

	array_for_each(frame, &graph->frames)
		if (frame->node != TREE_ROOT)
			kinds |= 1u << functions[graph->nodes[frame->node].function].kind % 32;
	for (enum function_kind kind = 0; kinds; kind++, kinds >>= 1) {
		if (!(kinds & 1))
			continue;
		output_format(graph->out,
			      "<rect x=\"%u\" y=\"31\" width=\"12\" height=\"12\" fill=\"#%06x\"/>"
			      "<text x=\"%u\" y=\"41\">%s</text>\n",
			      x, export_colour(kind, 0.7), x + 16, function_kind_name(kind));
		x += 72;
	}
	output_format(graph->out, "<text x=\"%u\" y=\"41\">%s in all. Click a frame to zoom.", x,
		      (graph->job->weight == WEIGHT_TIME ? units_time
							 : units_bytes)(graph->widths[TREE_ROOT])
			      .text);
	if (graph->left_out)
		output_format(graph->out, " Too thin to draw: %zu call path%s.", graph->left_out,
			      graph->left_out == 1 ? "" : "s");
	output_string(graph->out, "</text>\n");
}

static void put_header(const struct flamegraph *graph)
{
	output_format(graph->out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1200\" height=\"%u\">\n%s"
		      "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		      "<text x=\"4\" y=\"19\" style=\"font-size:15px\">",
		      graph->top + graph->rows * ROW_HEIGHT + 4, style);
	put_text(graph->out, graph->trace->command);
	output_string(graph->out,
		      "</text>\n<text id=\"search\" x=\"99.5%\" y=\"41\" text-anchor=\"end\"/>\n");
	put_legend(graph);
}

/* It comes last in the file, since only then is it known whether a figure is rough. */
static void put_caption(const struct flamegraph *graph)
{
	for (size_t line = 0; export_caption(graph->job, line); line++)
		output_format(graph->out, "<text x=\"4\" y=\"%zu\">%s</text>\n",
			      HEADER_HEIGHT + 9 + line * ROW_HEIGHT,
			      export_caption(graph->job, line));
}

static void write_flamegraph(struct export_job *job, struct tree *tree)
{
	char **labels = labels_new(job->trace, LABEL_LOCATED);
	struct flamegraph graph = {
		.job = job,
		.out = job->out,
		.trace = job->trace,
		.nodes = tree->nodes.items,
		.widths = find_widths(tree),
		.whole = fmax(1, (double)tree_self_time(tree)),
	};

	graph.top = HEADER_HEIGHT +
		    (job->notes.count ? (uint32_t)job->notes.count + 1 : 0) * ROW_HEIGHT;
	lay_out(&graph, tree);
	put_header(&graph);
	array_for_each(frame, &graph.frames) {
		put_frame(&graph, frame, labels);
		if (frame->node != TREE_ROOT)
			export_count(job, graph.nodes[frame->node].total);
	}
	put_caption(&graph);
	output_string(job->out, script);
	output_string(job->out, "</svg>\n");
	labels_free(labels);
	free(graph.frames.items);
	free(graph.widths);
}

const struct export_format flamegraph_format = {
	.shape = EXPORT_TREE,
	.file_names = "*.svg",
	.write_tree = write_flamegraph,
	.viewer = "a browser",
	.most_items = MAX_FRAMES,
};
