#include "tools/predict/output.h"

#include <dlfcn.h>
#include <inttypes.h>

#include "common/base/compiler.h"
#include "common/base/file.h"
#include "common/base/json.h"
#include "common/base/module.h"
#include "tools/command/command.h"
#include "tools/predict/prediction.h"
#include "tools/report/html.h"
#include "tools/report/words.h"

#define FORMAT_VERSION 1
#define SHOWN_REGIONS 5
#define BAR_WIDTH 32
#define MOST_SENTENCES 5
/* A limit with a smaller share of the time is not worth a sentence. */
#define LEAST_LIMIT 0.05

#define PRINT(...) base_file_print(out, __VA_ARGS__)
#define TIME(ns) report_words_time(ns).text

static const struct {
    const char *key, *label, *colour;
} parts[PREDICT_PARTS] = {
    [PREDICT_PARALLEL] = {"parallel_ns", "parallel work", "work"},
    [PREDICT_SERIAL] = {"serial_ns", "serial code", "serial"},
    [PREDICT_IMBALANCE] = {"imbalance_ns", "imbalance", "barriers"},
    [PREDICT_LATENCY] = {"latency_ns", "latency", "cause2"},
    [PREDICT_BANDWIDTH] = {"bandwidth_ns", "bandwidth", "cause3"},
    [PREDICT_PROTOCOL] = {"protocol_ns", "the protocol's CPU time", "faults"},
    [PREDICT_BLOCKED] = {"blocked_ns", "sleep, input and output", "cause5"},
};

static const char method[] =
    "Modelled from CPU time on this machine, with the threads spread over all nodes.";

static char *symbol_of(const struct predict_region *region)
{
    return region->module ? base_module_symbol(region->module, region->offset) : NULL;
}

/* Without the parameters. A machine that has a C++ program has libstdc++ too. */
static const char *demangled(const char *symbol)
{
    void *library = command_starts_with(symbol, "_Z") ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    char *(*demangle)(const char *, char *, size_t *, int *) =
        library ? dlsym(library, "__cxa_demangle") : NULL;
    char *whole = demangle ? demangle(symbol, NULL, NULL, NULL) : NULL;
    const char *clone = strchr(symbol, '.');
    const char *name =
        whole ? report_words_keep("%.*s%s", 1 + (int)strcspn(whole + 1, "("), whole, clone ? clone : "")
              : report_words_keep("%s", symbol);
    free(whole);
    return name;
}

static const char *name_of(const struct predict_region *region)
{
    char *symbol = symbol_of(region);
    const char *name = symbol ? demangled(symbol)
                       : region->module
                           ? report_words_keep("%s+0x%" PRIx64, basename(region->module), region->offset)
                           : "all further regions";
    free(symbol);
    return name;
}

static const char *limit_sentence(const struct predict_times *times)
{
    enum predict_part limit = predict_prediction_limit(times);
    if (times->parts[limit] < LEAST_LIMIT * times->ns)
        return "Nothing limits it much.";
    return report_words_keep("The main limit is %s, with %s of the time.", parts[limit].label,
                             report_words_share(times->parts[limit] / times->ns).text);
}

/* Ends the list with NULL. */
static void write_verdict(const struct predict_prediction *prediction, const char *list[MOST_SENTENCES + 1])
{
    const struct model_cluster *cluster = &prediction->cluster;
    const struct predict_times *times = &prediction->times;
    if (cluster->nodes == 1) {
        *list++ = "One node is what a speed-up is measured against. Give -n 2 or more.";
    } else if (prediction->region_count == 0) {
        *list++ = "The program ran no parallel region that can span nodes, so more of them cannot help.";
        const char *threads = getenv("OMP_NUM_THREADS");
        if (threads && strcmp(threads, "1") == 0)
            *list++ = "OMP_NUM_THREADS is 1. Unset it to use all cores.";
    } else {
        *list++ = report_words_keep("The run would take %s, against %s on one node.", TIME(times->ns),
                                    TIME(times->one_node_ns));
        *list++ = limit_sentence(times);
        if (prediction->speedup < 1)
            *list++ = "These nodes do not pay. The default placement would give up some or all of them.";
        if (prediction->team_size < cluster->nodes * cluster->cores)
            *list++ = report_words_keep("The largest team had only %u threads, for %u cores.",
                                        prediction->team_size, cluster->nodes * cluster->cores);
    }
    if (prediction->exit_status != 0)
        *list++ = report_words_keep("The program ended with status %d, so this may not be a whole run.",
                                    prediction->exit_status);
    *list = NULL;
}

static const char *headline(const struct predict_prediction *prediction)
{
    const struct model_cluster *cluster = &prediction->cluster;
    return report_words_keep("Modelled speed-up over one node: %.2f on %u node%s of %u core%s",
                             prediction->speedup, cluster->nodes, command_plural(cluster->nodes),
                             cluster->cores, command_plural(cluster->cores));
}

static const char *link_sentence(const struct model_cluster *cluster)
{
    return report_words_keep("The link has %.4g Gbit/s, and a latency of %s one way (%s a round trip).",
                             (double)cluster->bytes_per_second * 8e-9, TIME((double)cluster->latency_ns),
                             TIME(2 * (double)cluster->latency_ns));
}

/* ---- Text ---- */

static void print_plot(FILE *out, const struct predict_times *times)
{
    PRINT("\nThe critical path\n");
    for (enum predict_part part = 0; part < PREDICT_PARTS; part++) {
        double share = times->parts[part] / times->ns;
        PRINT("  %-24s %8s %5s", parts[part].label, TIME(times->parts[part]), report_words_share(share).text);
        for (int mark = 0; mark + 0.5 < share * BAR_WIDTH; mark++)
            PRINT(mark ? "#" : "  #");
        PRINT("\n");
    }
}

void predict_output_text(FILE *out, const void *subject)
{
    const struct predict_prediction *prediction = subject;
    const char *verdict[MOST_SENTENCES + 1];
    write_verdict(prediction, verdict);
    PRINT("\n%s\n", headline(prediction));
    for (const char **sentence = verdict; *sentence; sentence++)
        PRINT("  %s\n", *sentence);
    if (prediction->region_count == 0)
        return;
    print_plot(out, &prediction->times);
    PRINT("\nThe regions that lose most\n      lost      time  speed-up    calls  %-24s region\n",
          "main limit");
    for (size_t i = 0; i < BASE_MIN(prediction->region_count, SHOWN_REGIONS); i++) {
        const struct predict_region *region = &prediction->regions[i];
        PRINT("  %8s  %8s  %8.2f  %7s  %-24s %s\n", TIME(BASE_MAX(region->lost_ns, 0)),
              TIME(region->times.ns), region->times.one_node_ns / region->times.ns,
              report_words_count(region->calls).text, parts[predict_prediction_limit(&region->times)].label,
              report_words_printable(name_of(region)));
    }
    PRINT("\n%s\n%s\n", link_sentence(&prediction->cluster), method);
}

/* ---- JSON ---- */

static void print_times(struct base_json *json, const struct predict_times *times)
{
    base_json_number(json, "time_ns", times->ns, 0);
    base_json_number(json, "one_node_ns", times->one_node_ns, 0);
    base_json_open(json, "path", '{');
    for (enum predict_part part = 0; part < PREDICT_PARTS; part++)
        base_json_number(json, parts[part].key, times->parts[part], 0);
    base_json_close(json, '}');
}

void predict_output_json(FILE *out, const void *subject)
{
    const struct predict_prediction *prediction = subject;
    struct base_json *json = &(struct base_json){.out = out};
    base_json_open(json, NULL, '{');
    base_json_count(json, "version", FORMAT_VERSION);
    base_json_flag(json, "modelled", true);
    base_json_number(json, "speedup", prediction->speedup, 4);
    base_json_count(json, "nodes", prediction->cluster.nodes);
    base_json_count(json, "cores", prediction->cluster.cores);
    base_json_count(json, "latency_ns", prediction->cluster.latency_ns);
    base_json_count(json, "bytes_per_second", prediction->cluster.bytes_per_second);
    base_json_count(json, "burst_bytes", prediction->cluster.burst_bytes);
    base_json_count(json, "exit_status", prediction->exit_status);
    print_times(json, &prediction->times);
    base_json_open(json, "regions", '[');
    for (size_t i = 0; i < prediction->region_count; i++) {
        const struct predict_region *region = &prediction->regions[i];
        char *symbol = symbol_of(region);
        base_json_open(json, NULL, '{');
        base_json_text(json, "module", region->module);
        base_json_address(json, "offset", region->offset);
        base_json_text(json, "symbol", symbol);
        base_json_count(json, "calls", region->calls);
        base_json_number(json, "lost_ns", region->lost_ns, 0);
        print_times(json, &region->times);
        base_json_close(json, '}');
        free(symbol);
    }
    base_json_close(json, ']');
    base_json_close(json, '}');
}

/* ---- HTML ---- */

static void print_row(FILE *out, const char *name, const struct predict_times *times, double longest_ns)
{
    report_words_html(out, "<span class=name>", name, "</span><div class=bar>");
    for (enum predict_part part = 0; part < PREDICT_PARTS; part++)
        report_html_segment(out, parts[part].colour, times->parts[part] / longest_ns, parts[part].label);
    PRINT("</div><b class=number>%s</b>\n", TIME(times->ns));
}

static void print_comparison(FILE *out, const struct predict_prediction *prediction)
{
    const struct predict_times *times = &prediction->times;
    struct predict_times alone = {.ns = times->one_node_ns};
    alone.parts[PREDICT_SERIAL] = times->parts[PREDICT_SERIAL];
    alone.parts[PREDICT_BLOCKED] = times->parts[PREDICT_BLOCKED];
    alone.parts[PREDICT_PARALLEL] = alone.ns - alone.parts[PREDICT_SERIAL] - alone.parts[PREDICT_BLOCKED];
    PRINT("<section><h2>The critical path</h2><div class=rows>\n");
    print_row(out, "1 node", &alone, BASE_MAX(alone.ns, times->ns));
    print_row(out, report_words_keep("%u nodes", prediction->cluster.nodes), times,
              BASE_MAX(alone.ns, times->ns));
    PRINT("</div><div class=legend>");
    for (enum predict_part part = 0; part < PREDICT_PARTS; part++)
        report_html_key(out, parts[part].colour,
                        report_words_keep("%s: %s", parts[part].label,
                                          report_words_share(times->parts[part] / times->ns).text));
    PRINT("</div></section>\n");
}

static void print_regions(FILE *out, const struct predict_prediction *prediction)
{
    size_t count = BASE_MIN(prediction->region_count, (size_t)4 * SHOWN_REGIONS);
    double longest_ns = 1;
    for (size_t i = 0; i < count; i++)
        longest_ns = BASE_MAX(longest_ns, prediction->regions[i].times.ns);
    PRINT("<section><h2>The regions that lose most</h2><div class=rows>\n");
    for (size_t i = 0; i < count; i++)
        print_row(out, name_of(&prediction->regions[i]), &prediction->regions[i].times, longest_ns);
    PRINT("</div></section>\n");
}

void predict_output_page(FILE *out, const void *subject)
{
    const struct predict_prediction *prediction = subject;
    const char *verdict[MOST_SENTENCES + 1];
    write_verdict(prediction, verdict);
    report_html_begin(out, "openpop predict", prediction->program);
    PRINT("<section id=verdict><h2>%s</h2><p>", headline(prediction));
    for (const char **sentence = verdict; *sentence; sentence++)
        report_words_html(out, "", *sentence, "\n");
    PRINT("</p><p class=hint>%s %s</p></section>\n", link_sentence(&prediction->cluster), method);
    if (prediction->region_count > 0) {
        print_comparison(out, prediction);
        print_regions(out, prediction);
    }
    PRINT("</main>\n</html>\n");
}
