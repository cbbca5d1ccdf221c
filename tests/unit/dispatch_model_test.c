/* Drives the dispatch queue and a naive model of it with the same random calls. SEED=N replays a failure. */
#include "support/check.h"

#include <inttypes.h>
#include <sys/param.h>

#include "muster/base/random.h"
#include "muster/dispatch/queue.h"

enum { IDS = 24, WORKERS = 3, STEPS = 1500, RUNS = 100, NONE = -1 };

struct item {
    bool present;
    struct dispatch_task task;
    mono_ms since;
    int64_t serial, place;
};

static struct model {
    struct dispatch_options options;
    struct item queued[IDS], flying[IDS];
    int64_t front, back;
    mono_ms now, hold_until;
    bool flushing;
    struct dispatch_stats stats;
    const struct dispatch_batch *batches[WORKERS];
    unsigned busy;
} model;

static struct dispatch_queue *queue;
static struct random dice;

static int64_t roll(int64_t low, int64_t high)
{
    return random_between(&dice, low, high);
}

static size_t count_present(const struct item *items)
{
    size_t count = 0;
    for (int id = 0; id < IDS; id++)
        count += items[id].present;
    return count;
}

static void model_expire(void)
{
    for (struct item *item = model.queued; item < model.queued + IDS; item++)
        if (item->present && item->task.expiry <= model.now) {
            item->present = false;
            model.stats.expired++;
        }
}

static bool sheds_before(const struct item *a, const struct item *b)
{
    return a->task.sheddable != b->task.sheddable ? a->task.sheddable : a->serial < b->serial;
}

static void model_trim(void)
{
    while (count_present(model.queued) > model.options.max_pending) {
        struct item *victim = model.queued;
        for (struct item *item = model.queued; item < model.queued + IDS; item++)
            if (item->present && (!victim->present || sheds_before(item, victim)))
                victim = item;
        victim->present = false;
        ++*(victim->task.sheddable ? &model.stats.shed : &model.stats.overflowed);
    }
}

static void model_put(int id, struct item item)
{
    const struct item *old = &model.queued[id];
    if (old->present) {
        model.stats.merged++;
        item.task.flags |= old->task.flags;
        item.task.sheddable &= old->task.sheddable;
        item.task.due = MIN(item.task.due, old->task.due);
        item.task.expiry = MAX(item.task.expiry, old->task.expiry);
        item.since = MIN(item.since, old->since);
        item.serial = MIN(item.serial, old->serial);
        item.place = MIN(item.place, old->place);
    }
    model.queued[id] = item;
}

static bool is_available(int id)
{
    return model.queued[id].present && !model.flying[id].present;
}

static mono_ms model_next_work(void)
{
    size_t available = 0;
    mono_ms due = MONO_NEVER;
    for (int id = 0; id < IDS; id++)
        if (is_available(id)) {
            bool full = ++available == model.options.batch_size && available > 1;
            due = full || model.flushing ? 0 : MIN(due, model.queued[id].task.due);
        }
    return model.busy == model.options.workers ? MONO_NEVER : MAX(due, model.hold_until);
}

static bool goes_before(const struct item *a, const struct item *b)
{
    mono_ms a_due = MAX(a->task.due, model.now), b_due = MAX(b->task.due, model.now);
    return a_due != b_due ? a_due < b_due : a->place < b->place;
}

static int model_next_id(void)
{
    int best = NONE;
    for (int id = 0; id < IDS; id++)
        if (is_available(id) && (best == NONE || goes_before(&model.queued[id], &model.queued[best])))
            best = id;
    return best;
}

static void step_submit(void)
{
    int id = (int)roll(0, IDS - 1);
    struct dispatch_task task = {.id = &id, .id_len = sizeof id};
    task.flags = 1U << roll(0, 31);
    task.sheddable = roll(0, 1);
    task.due = model.now + (roll(0, 4) == 0 ? 0 : roll(0, 40));
    task.expiry = roll(0, 2) == 0 ? MONO_NEVER : model.now + roll(1, 60);
    assert_int_equal(dispatch_queue_submit(queue, &task, model.now), ERR_OK);
    model.back++;
    model_put(id, (struct item){true, task, model.now, model.back, model.back});
}

static void step_take(void)
{
    const struct dispatch_batch *batch = dispatch_queue_take(queue, model.now);
    assert_int_equal(batch != NULL, model_next_work() <= model.now);
    if (batch == NULL) {
        assert_int_equal(dispatch_queue_next_work(queue), model_next_work());
        return;
    }
    for (const struct dispatch_task *task = batch->tasks; task < batch->tasks + batch->count; task++) {
        int id = model_next_id();
        require(id != NONE && id == *(const int *)task->id);
        const struct dispatch_task *expected = &model.queued[id].task;
        assert_true(task->flags == expected->flags && task->sheddable == expected->sheddable);
        assert_true(task->due == expected->due && task->expiry == expected->expiry);
        model.flying[id] = model.queued[id];
        model.queued[id].present = false;
    }
    assert_true(batch->count == model.options.batch_size || model_next_id() == NONE);
    model.batches[model.busy++] = batch;
}

static void model_retry(int id, struct item item)
{
    item.place = --model.front;
    item.task.due = MIN(item.task.due, model.now);
    if (item.task.expiry > model.now)
        model_put(id, item);
    else
        model.stats.expired++;
}

static void step_finish(void)
{
    int64_t worker = roll(0, model.busy - 1);
    const struct dispatch_batch *batch = model.batches[worker];
    model.batches[worker] = model.batches[--model.busy];
    enum dispatch_result result = (enum dispatch_result)roll(0, DISPATCH_RESULTS - 1);
    bool retry = result == DISPATCH_CONGESTION || result == DISPATCH_TRANSIENT_ERROR;
    for (size_t i = batch->count; i-- > 0;) {
        int id = *(const int *)batch->tasks[i].id;
        if (retry)
            model_retry(id, model.flying[id]);
        model.flying[id].present = false;
    }
    model.stats.results[result] += batch->count;
    if (result != DISPATCH_PERMANENT_ERROR)
        model.hold_until = retry ? model.now + 1 : 0;
    dispatch_queue_finish(queue, batch, result, model.now);
}

static void step_stats(void)
{
    model.stats.queued = count_present(model.queued);
    model.stats.in_flight = count_present(model.flying);
    model.stats.oldest = MONO_NEVER;
    for (int id = 0; id < 2 * IDS; id++) {
        const struct item *item = id < IDS ? &model.queued[id] : &model.flying[id - IDS];
        if (item->present)
            model.stats.oldest = MIN(model.stats.oldest, item->since);
    }
    struct dispatch_stats stats = dispatch_queue_stats(queue, model.now);
    assert_memory_equal(&stats, &model.stats, sizeof stats);
}

static void step(void)
{
    int64_t choice = roll(0, 99);
    if (choice < 50)
        step_submit();
    else if (choice < 65)
        step_take();
    else if (choice < 77 && model.busy > 0)
        step_finish();
    else if (choice < 80)
        step_stats();
    else if (choice < 82)
        dispatch_queue_set_flushing(queue, model.flushing = roll(0, 3) == 0);
    else
        model.now += roll(0, 10);
    model_expire();
    model_trim();
    /* Tasks that have expired unnoticed may make it early, but it is never late. */
    assert_true(dispatch_queue_next_work(queue) <= MAX(model_next_work(), model.now));
}

static void run(uint64_t seed)
{
    dice = (struct random){seed};
    model = (struct model){.options.backoff = {1, 1, 1}}; /* too short for jitter */
    model.options.max_pending = roll(1, IDS);
    model.options.batch_size = roll(1, 10);
    model.options.workers = roll(1, WORKERS);
    queue = dispatch_queue_new(&model.options);
    require(queue != NULL);
    for (int i = 0; i < STEPS; i++)
        step();
    step_stats();
    dispatch_queue_free(queue);
}

TEST(queue_agrees_with_the_model)
{
    const char *given = getenv("SEED");
    uint64_t seed = given != NULL ? strtoull(given, NULL, 10) : random_from_system();
    print_message("SEED=%" PRIu64 "\n", seed);
    struct random seeds = {seed};
    for (int i = 0; i < RUNS; i++)
        run(random_next(&seeds));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(queue_agrees_with_the_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
