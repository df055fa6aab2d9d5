/* The routines that describe processors and places. */
#include "common/base/sanitizer.h"
#include "runtime/abi/omp/routine.h"
#include "runtime/settings/settings.h"
#include "runtime/team/initial.h"
#include "runtime/topo/machine.h"

/* The array of 32-bit or of 64-bit integers that receives a list. Only one pointer is set. */
struct output {
    int32_t *narrow;
    int64_t *wide;
};

static void append(struct output *output, int number)
{
    if (output->wide) {
        *output->wide++ = number;
    } else if (output->narrow) {
        base_sanitizer_written(output->narrow, sizeof *output->narrow);
        *output->narrow++ = number;
    }
}

/* Where nothing is bound, libomp has one place with all the CPUs. */
static bool has_one_place_of_all(void)
{
    const struct settings *settings = settings_complete();
    return settings->like_libomp && settings->affinity.type != SETTINGS_AFFINITY_DISABLED &&
           topo_places()->count == 0;
}

static struct settings_cpus place_cpus(int place)
{
    if (place == 0 && has_one_place_of_all())
        return topo_shown_process();
    return (unsigned)place < topo_places()->count ? topo_shown_place(place) : (struct settings_cpus){0};
}

static struct topo_position own_position(void)
{
    const struct team_thread *self = team_self();
    return team_place(self) >= 0 ? self->position.affinity
                                 : (struct topo_position){.partition_count = has_one_place_of_all()};
}

ABI_GETTER(int, omp_get_num_procs)
{
    if (topo_binding() != TOPO_BIND_NOTHING || settings_get()->like_libomp)
        return (int)topo_cpu_count();
    /* The runtime has not bound this thread, and libgomp follows the program's changes to its mask. */
    struct settings_cpus cpus = topo_thread_cpus();
    return (int)settings_cpus_count(&cpus);
}

ABI_GETTER(int, omp_get_num_places)
{
    return has_one_place_of_all() ? 1 : (int)topo_places()->count;
}

ABI_GETTER(int, omp_get_place_num)
{
    return has_one_place_of_all() ? 0 : team_place(team_self());
}

ABI_QUERY(omp_get_place_num_procs, place)
{
    struct settings_cpus cpus = place_cpus(place);
    return (int)settings_cpus_count(&cpus);
}

static void list_cpus(int place, struct output output)
{
    struct settings_cpus cpus = place_cpus(place);
    SETTINGS_EACH_CPU (cpu, &cpus)
        append(&output, cpu);
}

ABI_ROUTINE(void, omp_get_place_proc_ids, int place, int *ids)
{
    list_cpus(place, (struct output){.narrow = ids});
}

ABI_ROUTINE(void, omp_get_place_proc_ids_, const int32_t *place, int32_t *ids)
{
    list_cpus(*place, (struct output){.narrow = ids});
}

ABI_ROUTINE(void, omp_get_place_proc_ids_8_, const int64_t *place, int64_t *ids)
{
    list_cpus(abi_narrow(*place), (struct output){.wide = ids});
}

ABI_GETTER(int, omp_get_partition_num_places)
{
    return (int)own_position().partition_count;
}

static void list_partition(struct output output)
{
    struct topo_position position = own_position();
    for (unsigned i = 0; i < position.partition_count; i++)
        append(&output, (int)(position.partition_first + i));
}

ABI_ROUTINE(void, omp_get_partition_place_nums, int *places)
{
    list_partition((struct output){.narrow = places});
}
ABI_FORTRAN_ALIAS(omp_get_partition_place_nums);

ABI_ROUTINE(void, omp_get_partition_place_nums_8_, int64_t *places)
{
    list_partition((struct output){.wide = places});
}
