"""The drop-in libGPUPerfAPIVK.so, as C programs meet it."""

import asyncio

import pytest

import gpasim
from gpasim import ContextState, Gpu, Hang, HazardError, Limits, SessionState, counters_for, expect
from gpasim.gpa import flat
from gpasim.native import gpa
from gpasim.native.gpa.abi import FUNCTIONS, slots
from tests.helpers import CARD
from tests.native.gpa_clients import client
from tests.native.programs import needs_shim, run_program

both = pytest.mark.parametrize("major", [3, 4])

LOG = r"""
    #include <pthread.h>
    static void print(int kind, const char *message) { printf("%d %s\n", kind, message); }
"""
ONE_PASS = """
    open_session();
    DO(GpaEnableCounterByName(session, "GPUTime"));
    DO(GpaBeginSession(session));
"""


@pytest.fixture
def program(compiled):
    """`program(major, body)` has the statements of `body` in its main, after it loads the table."""

    def make(major, body, before=""):
        main = f'int main(void) {{ load("libGPUPerfAPIVK.so");\n{body}\n}}'
        return client(compiled, major, f"{LOG}\n{before}\n{main}")

    return make


def output_of(*argv, **options):
    done = run_program(*argv, **options).value
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("asked", "status", "answer", "filled"),
    [
        ((4, 584), 0, (4, 584), 72),
        ((4, 544), 0, (4, 584), 67),
        ((3, 400), 0, (3, 400), 49),
        ((3, 392), 0, (3, 400), 48),
        ((4, 0), 0, (4, 584), 0),
        ((4, 592), -30, (4, 584), 0),
        ((3, 408), -30, (3, 400), 0),
        ((2, 392), -29, (3, 400), 0),
        ((4, 400), -29, (3, 400), 0),
        ((5, 584), -29, (4, 584), 0),
        ((5, 9999), -29, (4, 584), 0),
    ],
)
def test_the_handshake(compiled, asked, status, answer, filled):
    source = r"""
        int main(int argc, char **argv) {
            int (*get)(void *) = dlsym(dlopen("libGPUPerfAPIVK.so", RTLD_NOW), "GpaGetFuncTable");
            struct { uint32_t major, size; void *slots[80]; } t = {atoi(argv[1]), atoi(argv[2])};
            for (int i = 0; i < 80; i++) t.slots[i] = &t;
            CHECK(get(NULL) == NULL_POINTER);
            int status = get(&t);
            printf("%d %u %u", status, t.major, t.size);
            for (Dl_info *found = &(Dl_info){0}; argc < 83; argc++)
                if (t.slots[argc - 3] != &t && dladdr(t.slots[argc - 3], found))
                    printf(" %s", found->dli_sname);
        }
    """
    words = output_of(client(compiled, 4, source), *map(str, asked)).split()
    assert list(map(int, words[:3])) == [status, *answer]
    assert words[3:] == [FUNCTIONS[at].name for at in slots(answer[0])[:filled]]


@pytest.mark.parametrize("name", ["libGPUPerfAPIVK.so", "libGPUPerfAPIVK-d.so"])
def test_a_path_beside_the_program_gives_the_drop_in_afresh_after_dlclose(compiled, name):
    source = r"""
        int main(int argc, char **argv) {
            const char *text;
            void *library = load(argv[1]);
            DO(GpaRegisterLoggingCallback(0xFF, abort_if_called));
            DO(GpaInitialize(0));
            DO(GpaGetUsageTypeAsStr(1, &text));
            CHECK(!dlclose(library));
            closed = 1;
            load(argv[1]);
            DO(GpaInitialize(0));
            puts(text);
        }
    """
    before = "int closed; void abort_if_called(int kind, const char *text) { CHECK(!closed); }"
    app = client(compiled, 3, before + source)
    assert output_of(app, app.with_name(name), env={"LD_LIBRARY_PATH": ""}) == "percentage\n"


@both
def test_a_program_can_link_to_the_functions_by_name(compiled, major):
    source = r"""
        int GpaInitialize(uint32_t), GpaOpenContext(void *, uint32_t, void **);
        int GpaCreateSession(void *, uint32_t, void **), GpaGetNumCounters(void *, uint32_t *);
        int main(void) {
            uint32_t count = 0;
            start_vulkan();
            CHECK(!GpaInitialize(0) && !GpaOpenContext(&vk, 0, &context));
            CHECK(!GpaCreateSession(context, 0, &session));
            CHECK(!GpaGetNumCounters(MAJOR == 3 ? context : session, &count));
            printf("%u", count);
        }
    """
    flags = [f"-L{needs_shim(gpa.SHIM)}", "-lGPUPerfAPIVK", "-Wl,--allow-shlib-undefined"]
    assert output_of(client(compiled, major, source, *flags)) == "145"


@both
def test_counters_are_described_in_strings_that_stay(program, major):
    body = r"""
        open_session();
        void *owner = MAJOR == 3 ? context : session;
        const char *names[200], *groups[200], *texts[200], *units[200], *card;
        uint32_t count, index, usage, type;
        DO(GpaGetDeviceName(context, &card));
        DO(GpaGetNumCounters(owner, &count));
        for (uint32_t i = 0; i < count; i++) {
            DO(GpaGetCounterName(owner, i, &names[i]));
            DO(GpaGetCounterGroup(owner, i, &groups[i]));
            DO(GpaGetCounterDescription(owner, i, &texts[i]));
            DO(GpaGetCounterUsageType(owner, i, &usage));
            DO(GpaGetUsageTypeAsStr(usage, &units[i]));
            DO(GpaGetCounterDataType(owner, i, &type));
            DO(GpaGetCounterIndex(owner, names[i], &index));
            CHECK(index == i && type == 0);
        }
        GIVES(INDEX_OUT_OF_RANGE, GpaGetCounterName(owner, count, &card));
        DO(GpaDestroy());
        printf("%s\n%s\n", card, gpa.GpaGetStatusAsStr(NULL_POINTER));
        for (uint32_t i = 0; i < count; i++)
            printf("%s|%s|%s|%s\n", names[i], groups[i], units[i], texts[i]);
    """
    card, status, *rows = output_of(program(major, body)).splitlines()
    assert (card, status) == ("AMD Radeon RX 6800 XT", "GPA Error: Null Pointer.")
    assert rows == [f"{c.name}|{c.group}|{c.unit}|{c.description}" for c in counters_for(CARD)]


@both
def test_where_the_releases_differ(program, major):
    body = """
        #define BY(three, four) (MAJOR == 3 ? (three) : (four))
        void *stray = &gpa;
        uint32_t a, b, c, d;
        DO(GpaGetVersion(&a, &b, &c, &d));
        CHECK(a == MAJOR && b == BY(17, 3));
        GIVES(BY(NULL_POINTER, GPA_NOT_INITIALIZED), GpaBeginSession(NULL));
        GIVES(BY(SESSION_NOT_FOUND, GPA_NOT_INITIALIZED), GpaBeginSession(stray));
        GIVES(BY(CONTEXT_NOT_FOUND, GPA_NOT_INITIALIZED), GpaCloseContext(stray));
        GIVES(BY(INVALID_PARAMETER, OK), GpaInitialize(3));
        GIVES(BY(GPA_NOT_INITIALIZED, OK), GpaDestroy());
        open_session();
        GIVES(BY(NULL_POINTER, CONTEXT_NOT_FOUND), GpaGetDeviceName(stray, NULL));
        GIVES(BY(NULL_POINTER, CONTEXT_NOT_FOUND), GpaCreateSession(stray, 0, NULL));
        GIVES(BY(NULL_POINTER, SESSION_NOT_FOUND), GpaGetCounterName(stray, 0, NULL));
        GIVES(BY(NULL_POINTER, SESSION_NOT_FOUND), GpaGetSampleResult(stray, 0, 8, NULL));
        GIVES(SESSION_NOT_FOUND, GpaGetPassCount(stray, NULL));
        DO(GpaGetSupportedSampleTypes(context, &a));
        CHECK(a == BY(0, 1));
        GIVES(BY(FAILED, OK), GpaGetDeviceGeneration(context, &a));
        CHECK(MAJOR == 3 || a == 13);
        unsigned char uuid[32];
        memset(uuid, 0xAA, sizeof uuid);
        DO(GpaGetCounterUuid(BY(context, session), 0, uuid));
        CHECK(uuid[BY(24, 16)] == 0xAA && uuid[BY(23, 15)] != 0xAA);
        DO(GpaCloseContext(context));
        DO(GpaRegisterLoggingCallback(1, print));
        struct { typeof(vk) info; void *more[2]; } in_a_layer = {vk};
        DO(GpaOpenContext(&in_a_layer, 0x1000000A, &context));
    """
    log = output_of(program(major, body), card="RX 9070 XT")
    assert ("obsolete" in log) if major == 3 else (log == "")


@both
def test_null_stale_and_made_up_ids_give_their_statuses_in_every_function(program, major):
    body = """
        void *list = NULL, *ids[8] = {0};
        DO(GpaBeginCommandList(session, 0, new_commands(0), PRIMARY, &list));
        void *stale[] = {context, session, list};
        DO(GpaCloseContext(context));
        DO(GpaRegisterLoggingCallback(0xFF, print));
    """
    missing = ["CONTEXT_NOT_FOUND", "SESSION_NOT_FOUND", "COMMAND_LIST_NOT_FOUND"]
    for function in (FUNCTIONS[at] for at in slots(major)):
        if {"id", "owner"} & set(function.parameters):
            names = getattr(flat, function.name).__annotations__
            first = next(name for name in names if name.endswith("_id") and name != "sample_id")
            kind = {"context_id": 0, "session_id": 1}.get(first, 2)
            kind = 0 if major == 3 and "owner" in function.parameters else kind
            values = {"u32": "1", "size": "8", "text": '"GPUTime"'}
            for bad in ("NULL", f"stale[{kind}]", "(void *)1", "(void *)-1", "ids"):
                values |= {"id": bad, "owner": bad}
                arguments = ", ".join(values.get(k, "(void *)ids") for k in function.parameters)
                status = "NULL_POINTER" if bad == "NULL" else missing[kind]
                body += f"GIVES({status}, {function.name}({arguments}));\n"
    log = output_of(program(major, ONE_PASS + body)).splitlines()
    assert len(log) > 500
    for line in log:
        assert line.endswith(".")
        assert not any(text in line for text in ("%", "0x", "None", "Out(")), line


@both
def test_a_wild_count_of_new_sample_ids_fails_and_reads_none(program, major):
    body = """
        void *inner = NULL, *outer = NULL;
        VkCommandBuffer secondary = new_commands(1), primary = new_commands(0);
        DO(GpaBeginCommandList(session, 0, secondary, PRIMARY + 1, &inner));
        DO(GpaBeginSample(1, inner));
        DO(GpaEndSample(inner));
        DO(GpaEndCommandList(inner));
        CHECK(!vkEndCommandBuffer(secondary));
        DO(GpaBeginCommandList(session, 0, primary, PRIMARY, &outer));
        vkCmdExecuteCommands(primary, 1, &secondary);
        DO(GpaRegisterLoggingCallback(1, print));
        uint32_t id = 7;
        GIVES(FAILED, GpaCopySecondarySamples(inner, outer, UINT32_MAX, &id));
        GIVES(FAILED, GpaCopySecondarySamples(inner, outer, 1 << 28, &id));
        GIVES(FAILED, GpaCopySecondarySamples(inner, outer, 0, &id));
        GIVES(NULL_POINTER, GpaCopySecondarySamples(NULL, outer, UINT32_MAX, &id));
        DO(GpaCopySecondarySamples(inner, outer, 1, &id));
        GIVES(FAILED, GpaBeginSample(7, outer));
    """
    assert "4294967295 ids were given for 1 samples." in output_of(program(major, ONE_PASS + body))


def test_null_pointers_and_handles_that_are_none(program):
    body = """
        void *list = NULL, *stray = &gpa;
        size_t size;
        GIVES(NULL_POINTER, GpaRegisterLoggingCallback(1, NULL));
        DO(GpaRegisterLoggingCallback(1, print));
        GIVES(NULL_POINTER, GpaOpenContext(NULL, 0, &list));
        GIVES(NULL_POINTER, GpaOpenContext(&vk, 0, NULL));
        GIVES(CONTEXT_ALREADY_OPEN, GpaOpenContext(&vk, 0, &list));
        GIVES(HARDWARE_NOT_SUPPORTED, GpaOpenContext((void *[3]){0}, 0, &list));
        GIVES(HARDWARE_NOT_SUPPORTED, GpaOpenContext((void *[]){stray, stray, stray}, 0, &list));
        GIVES(INCOMPATIBLE_SAMPLE_TYPES, GpaCreateSession(context, 1, &list));
        GIVES(INVALID_PARAMETER, GpaCreateSession(context, 4, NULL));
        GIVES(NULL_POINTER, GpaGetCounterIndex(session, NULL, (uint32_t *)&size));
        GIVES(NULL_POINTER, GpaBeginCommandList(session, 0, NULL, PRIMARY, &list));
        GIVES(INVALID_PARAMETER, GpaBeginCommandList(session, 0, stray, PRIMARY, &list));
        VkCommandBuffer commands = new_commands(0);
        GIVES(INVALID_PARAMETER, GpaBeginCommandList(session, 0, commands, 0, &list));
        GIVES(NULL_POINTER, GpaBeginCommandList(session, 0, commands, PRIMARY, NULL));
        CHECK(!list);
        DO(GpaBeginCommandList(session, 0, commands, PRIMARY, &list));
        GIVES(COMMAND_LIST_ALREADY_STARTED,
              GpaBeginCommandList(session, 0, new_commands(0), PRIMARY, &list));
        GIVES(NULL_POINTER, GpaCopySecondarySamples(list, list, 2, NULL));
        GIVES(NULL_POINTER, GpaSqttBegin(session, NULL));
        GIVES(INCOMPATIBLE_SAMPLE_TYPES, GpaSpmBegin(session, commands));
        GIVES(INCOMPATIBLE_SAMPLE_TYPES, GpaSqttSpmEnd(session, NULL));
        GIVES(INCOMPATIBLE_SAMPLE_TYPES, GpaSpmGetSampleResultSize(session, &size));
        GIVES(INCOMPATIBLE_SAMPLE_TYPES, GpaSqttGetSampleResult(session, 0, NULL));
        GIVES(INCOMPATIBLE_SAMPLE_TYPES, GpaSpmCalculateDerivedCounters(session, NULL, 0, NULL));
    """
    log = output_of(program(4, ONE_PASS + body))
    for advice in (
        "live VkInstance",
        "no VkCommandBuffer",
        "Set it to NULL",
        "api_context is NULL",
    ):
        assert advice in log
    assert "dx12" not in log


def test_the_callback_runs_on_the_calling_thread_and_may_call_back_in(program):
    before = r"""
        static pthread_t heard_on;
        static void hear(int kind, const char *message) {
            heard_on = pthread_self();
            printf("%s %s\n", gpa.GpaGetStatusAsStr(COUNTER_NOT_FOUND), message);
        }
        static void *misspell(void *name) {
            GIVES(COUNTER_NOT_FOUND, GpaEnableCounterByName(session, name));
            CHECK(pthread_equal(heard_on, pthread_self()));
            return NULL;
        }
    """
    body = """
        DO(GpaRegisterLoggingCallback(1, hear));
        open_session();
        pthread_t other;
        pthread_create(&other, NULL, misspell, "GPUTime%n");
        pthread_join(other, NULL);
        misspell("\\xff");
    """
    first, second = output_of(program(4, body, before)).splitlines()
    assert first.startswith("GPA Error: Counter Not Found. GpaEnableCounterByName: ")
    assert "Perhaps you meant 'GPUTime'" in first
    assert (first[-1], second[-1], "%" in first) == (".", ".", False)


@both
@pytest.mark.parametrize("wait", ["while (gpa.GpaIsSessionComplete(session)) polls++;", ""])
def test_time_passes_in_a_poll_and_in_a_blocking_call(program, major, wait):
    body = rf"""
        int polls = 0;
        double values[2] = {{-1, -1}};
        VkCommandBuffer commands = sampled(new_commands(0), 0, 7);
        DO(GpaEndSession(session));
        GIVES(TIMEOUT, GpaGetSampleResult(session, 7, sizeof values, values));
        submit(commands);
        {wait}
        GIVES(READING_SAMPLE_RESULT, GpaGetSampleResult(session, 7, 7, values));
        DO(GpaGetSampleResult(session, 7, SIZE_MAX, values));
        printf("%d %g %g %p %p", polls, values[0], values[1], context, session);
    """
    app = program(major, ONE_PASS + body)
    run, again = run_program(app), run_program(app)
    polls, time, untouched, *_ = run.value.stdout.split()
    assert (int(polls) > 0, untouched) == (bool(wait), "-1")
    assert 5 < 5 + float(time) / 1e9 <= run.elapsed < 5.01
    assert (again.value.stdout, again.digest) == (run.value.stdout, run.digest)


def test_a_loop_that_polls_through_an_error_is_a_hang(program):
    app = program(4, ONE_PASS + "while (gpa.GpaIsSessionComplete(session));")
    with pytest.raises(Hang, match="GpaIsSessionComplete gave the error SESSION_NOT_ENDED 50 "):
        run_program(app, limits=Limits(vain_polls=50))


def test_a_secondary_buffer_that_is_called_primary_has_readable_samples(program):
    body = """
        double time = 0;
        VkCommandBuffer inner = sampled(new_commands(1), 0, 7), outer = new_commands(0);
        vkCmdExecuteCommands(outer, 1, &inner);
        vkEndCommandBuffer(outer);
        submit(outer);
        DO(GpaEndSession(session));
        DO(GpaGetSampleResult(session, 7, sizeof time, &time));
        printf("%g", time);
    """
    assert float(output_of(program(3, ONE_PASS + body))) > 0


def test_a_hazard_names_the_programs_own_call(program):
    before = "void tidy_up(void) {\n DO(GpaDeleteSession(session)); }"
    app = program(4, f"{ONE_PASS} tidy_up();", before)
    lines = app.with_name("app.c").read_text().splitlines()
    line = next(at for at, text in enumerate(lines, 1) if "DO(GpaDeleteSession" in text)
    with pytest.raises(HazardError, match="deleted-while-active") as caught:
        run_program(app)
    assert f"app.c:{line}" in str(caught.value)
    assert "tidy_up" in str(caught.value)


def test_messages_and_fixes_name_the_calls_of_c(program):
    body = """
        void *list = NULL, *other;
        uint32_t number;
        open_session();
        DO(GpaRegisterLoggingCallback(1, print));
        GIVES(SESSION_NOT_STARTED, GpaIsSessionComplete(session));
        DO(GpaEnableAllCounters(session));
        DO(GpaBeginSession(session));
        GIVES(CANNOT_CHANGE_COUNTERS_WHEN_SAMPLING, GpaDisableAllCounters(session));
        GIVES(NOT_ENOUGH_PASSES, GpaEndSession(session));
        GIVES(INCOMPATIBLE_SAMPLE_TYPES, GpaSqttSpmBegin(session, new_commands(0)));
        GIVES(INVALID_PARAMETER, GpaCreateSession(context, 99, &other));
        VkCommandBuffer commands = sampled(new_commands(0), 0, 7);
        GIVES(COMMAND_LIST_ALREADY_STARTED, GpaBeginCommandList(session, 1, commands, 1, &list));

        submit(commands);
        while (gpa.GpaIsPassComplete(session, 0)) continue;
        sampled(new_commands(0), 0, 8);
        DO(GpaCreateSession(context, 0, &other));
        DO(GpaEnableCounter(other, 0));
        DO(GpaGetPassCount(other, &number));
        DO(GpaDeleteSession(session));
    """
    run = run_program(program(4, body), allow_hazards=True)
    run.value.check()
    texts = [*run.value.stdout.splitlines(), *(hazard.fix for hazard in run.hazards)]
    advice = [
        *("Call GpaBeginSession first", "before GpaBeginSession", "that GpaGetPassCount counts"),
        *("no SPM or SQTT", "kGpaSessionSampleTypeDiscreteCounter", "after vkBeginCommandBuffer"),
        *("last GpaEndCommandList", "first GpaGetPassCount", "before GpaDeleteSession"),
    ]
    for text, words in zip(texts, advice, strict=True):
        assert words in text
        assert "(" not in text


def test_a_program_that_exits_with_work_in_flight_meets_no_hazard(program):
    body = "submit(sampled(new_commands(0), 0, 7)); DO(GpaEndSession(session));"
    app = program(4, ONE_PASS + body)

    async def scenario():
        gpu = Gpu(CARD)
        (await gpasim.native.run(gpu, [app])).check()
        await asyncio.sleep(1)

    assert not gpasim.run(scenario).hazards


def test_a_test_can_assert_on_a_programs_sessions_beside_a_library_of_its_own(program):
    body = """
        submit(sampled(new_commands(0), 0, 7));
        DO(GpaEndSession(session));
        DO(GpaGetSampleResult(session, 7, 8, &(double){0}));
    """
    app = program(4, ONE_PASS + body)

    async def scenario():
        gpu = Gpu(CARD)
        assert flat.GpaInitialize(0) is flat.kGpaStatusOk
        for _ in range(2):  # the first leaves its context open
            done = await gpasim.native.run(gpu, [app])
            assert done.returncode == 0, done.stderr
            (session,) = done.sessions
            expect(session).went_through(SessionState.STARTED, SessionState.RESULT_COLLECTED)
            assert session.context.state is ContextState.CLOSED
            assert 0 < session.history[-1].time <= gpasim.now()
        assert flat.GpaDestroy() is flat.kGpaStatusOk

    gpasim.run(scenario)


@both
def test_a_device_without_amds_extension_is_refused(program, major):
    body = """
        device_extensions = 1;
        start_vulkan();
        DO(GpaRegisterLoggingCallback(1, print));
        DO(GpaInitialize(0));
        GIVES(HARDWARE_NOT_SUPPORTED, GpaOpenContext(&vk, 0, &context));
    """
    assert "created without VK_AMD_gpa_interface" in output_of(program(major, body))


@pytest.mark.parametrize("count", [0, 1])
def test_an_instance_without_its_extension_gets_a_note(program, count):
    notes = run_program(program(4, f"instance_extensions = {count}; open_session();")).value.notes
    assert any(note.startswith("Enable VK_KHR_get_physical") for note in notes) == (not count)
