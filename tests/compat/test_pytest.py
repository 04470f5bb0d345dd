"""Each private name of pytest and pytest-asyncio that gpasim uses is there, and does its job."""

import asyncio
import contextvars
import importlib
import inspect
from importlib.metadata import version

import pytest
import pytest_asyncio

# Each is the path to a name, from a module or from one of the objects in `owners`.
NAMES = [
    ("pytest", "_pytest:"),
    ("pytest", "FixtureDef:_finalizers.clear"),
    ("pytest", "FixtureRequest:_pyfuncitem"),
    ("pytest", "Function:_fixtureinfo.name2fixturedefs"),
    ("pytest", "Function:_initrequest"),
    ("pytest", "Function:_instance"),
    ("pytest", "Function:_report_sections"),
    ("pytest", "Function:_repr_failure_py"),
    ("pytest", "Function:_request._fixture_defs"),
    ("pytest", "Session:_setupstate.teardown_exact"),
    ("pytest-asyncio", "pytest_asyncio.plugin:Coroutine"),
    ("pytest-asyncio", "pytest_asyncio.plugin:_asyncio_loop_factory"),
    ("pytest-asyncio", "pytest_asyncio.plugin:_fixture_synchronizer"),
    ("pytest-asyncio", "pytest_asyncio.plugin:_synchronize_coroutine"),
    ("pytest-asyncio", "pytest_asyncio.fixture:_force_asyncio_fixture"),
]


def changed(package, name):
    return f"{name} is gone or has changed in {package} {version(package)}. See compat/pytest_.py."


@pytest.fixture
def compat():
    """Imported late, so that a name which its import needs still gets a failure of its own."""
    return importlib.import_module("gpasim.compat.pytest_")


@pytest.fixture
def definition(request):
    """The definition of the fixture `spare`."""

    class Catcher:
        @pytest.hookimpl(tryfirst=True)
        def pytest_fixture_setup(self, fixturedef):
            caught.append(fixturedef)

    caught, catcher = [], Catcher()
    request.config.pluginmanager.register(catcher)
    request.getfixturevalue("spare")
    request.config.pluginmanager.unregister(catcher)
    return caught[0]


@pytest.fixture
def spare():
    return "outer"


@pytest.fixture(scope="module")
def wide_request(request):
    return request


@pytest.fixture
def collect(pytester):
    """Return the last item of a file, in a session that has run nothing."""
    pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function")
    return lambda source: pytester.getitems(source)[-1]


class TestNames:
    """In a class, since only a method has an instance."""

    @pytest.fixture
    def owners(self, request, definition):
        def claimed():
            pass

        pytest_asyncio.fixture(claimed)
        return {
            "FixtureDef": definition,
            "FixtureRequest": request,
            "Function": request.node,
            "Session": request.session,
            "pytest_asyncio.fixture": claimed,
        }

    @pytest.mark.parametrize(("package", "name"), NAMES, ids=[name for _, name in NAMES])
    def test_it_is_there(self, package, name, owners):
        owner, _, path = name.partition(":")
        try:
            found = owners[owner] if owner in owners else importlib.import_module(owner)
            for part in filter(None, path.split(".")):
                found = getattr(found, part)
        except (AttributeError, ImportError):
            found = None
        assert found is not None, changed(package, name)


def test_pytests_frames_are_in_the_packages(compat):
    modules = [entry.frame.f_globals["__name__"] for entry in inspect.stack(0)[1:4]]
    packages = {module.partition(".")[0] for module in modules}
    assert packages <= set(compat.PACKAGES), changed("pytest", "_pytest")


def test_the_loop_factory_is_a_fixture(compat, pytester, collect):
    pytester.makeconftest("""
        import asyncio
        def pytest_asyncio_loop_factories(config, item):
            return {"red": asyncio.new_event_loop, "blue": asyncio.new_event_loop}
    """)
    test = collect("import pytest\n@pytest.mark.asyncio\nasync def test_it(): pass")
    name = compat.LOOP_FACTORY_FIXTURE
    assert list(test.callspec.params) == [name], changed("pytest-asyncio", name)


def test_an_async_test_may_do_without_a_traceback(compat, collect):
    class Brief(compat.AsyncTest):
        def wants_traceback(self):
            return False

    test = collect("async def test_it(): pass")
    call = pytest.CallInfo.from_call(lambda: {}["missing"], "setup")
    texts = []
    for test.__class__ in (compat.AsyncTest, Brief):
        assert pytest_asyncio.is_async_test(test), changed("pytest-asyncio", "Coroutine")
        texts.append(pytest.TestReport.from_item_and_call(test, call).longreprtext)
    assert "KeyError: 'missing'" in texts[0], changed("pytest", "_repr_failure_py")
    assert texts[1] == "KeyError", changed("pytest", "_repr_failure_py")


def test_a_synchronized_test_runs_on_the_runner(compat):
    seen = []

    async def test(word):
        seen.append((word, asyncio.get_running_loop()))

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        compat.synchronized_test(test, runner, contextvars.copy_context())(word="hello")
        expected = [("hello", runner.get_loop())]
    assert seen == expected, changed("pytest-asyncio", "_synchronize_coroutine")


def test_a_synchronized_fixture_runs_on_the_runner(compat, definition, request, monkeypatch):
    async def fixture():
        return asyncio.get_running_loop()

    monkeypatch.setattr(definition, "func", fixture)
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = compat.synchronized_fixture(definition, runner, request)()
        assert loop is runner.get_loop(), changed("pytest-asyncio", "_fixture_synchronizer")


def test_an_unclaimed_fixture_gets_no_loop(pytester):
    pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function")
    pytester.makeconftest("""
        import pytest
        from gpasim.compat.pytest_ import unclaimed

        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_fixture_setup(fixturedef, request):
            if request.node.name != "test_unclaimed":
                return (yield)
            with unclaimed(fixturedef):
                return (yield)
    """)
    pytester.makepyfile("""
        import pytest_asyncio

        @pytest_asyncio.fixture
        def claimed(): pass

        def has_loop(request): return any("runner" in name for name in request.fixturenames)

        def test_unclaimed(claimed, request): assert not has_loop(request)
        def test_claimed(claimed, request): assert has_loop(request)
    """)
    outcomes = pytester.runpytest_subprocess(timeout=120).parseoutcomes()
    assert outcomes.get("passed") == 2, changed("pytest-asyncio", "_force_asyncio_fixture")


def test_dropped_finalizers_do_not_run(compat, definition, request):
    ran = []
    definition.addfinalizer(lambda: ran.append("dropped"))
    compat.drop_finalizers(definition)
    definition.addfinalizer(lambda: ran.append("kept"))
    definition.finish(request)
    assert ran == ["kept"], changed("pytest", "_finalizers")


class TestOverriding:
    @pytest.fixture
    def spare(self, spare):
        return "inner"

    def test_the_closest_definition_is_last(self, compat, request, spare):
        needs = [each.argnames for each in compat.definitions_of(request.node, "spare")]
        assert needs == [(), ("spare",)], changed("pytest", "_fixtureinfo")
        assert not compat.definitions_of(request.node, "absent")


def test_fetching_a_fixture_by_name_is_seen(compat, request):
    before = {each.argname for each in compat.fixtures_fetched(request.node)}
    request.getfixturevalue("spare")
    after = {each.argname for each in compat.fixtures_fetched(request.node)}
    assert after - before == {"spare"}, changed("pytest", "_fixture_defs")


def test_requests_and_tests_find_each_other(compat, request, wide_request):
    assert compat.request_of(request.node) is request, changed("pytest", "_request")
    assert compat.requesting_test(wide_request) is request.node, changed("pytest", "_pyfuncitem")


def test_a_renewed_method_has_a_new_request_and_self(compat, collect):
    test = collect("class TestIt:\n    def test_it(self): pass")
    request, instance = compat.request_of(test), test.instance
    compat.renew(test)
    assert compat.request_of(test) is not request, changed("pytest", "_initrequest")
    assert test.obj.__self__ is test.instance is not instance, changed("pytest", "_instance")


def test_tearing_down_leaves_wider_scopes(compat, collect):
    test, ended = collect("def test_it(): pass"), []
    test.session._setupstate.setup(test)
    test.addfinalizer(lambda: ended.append("test"))
    test.parent.addfinalizer(lambda: ended.append("module"))
    compat.tear_down(test)
    assert ended == ["test"], changed("pytest", "_setupstate")


def test_removed_sections_are_not_reported(compat, collect):
    test = collect("def test_it(): pass")
    for text in ("kept", "removed"):
        test.add_report_section("call", "stdout", text)
    del compat.report_sections(test)[1:]
    call = pytest.CallInfo.from_call(lambda: None, "call")
    report = pytest.TestReport.from_item_and_call(test, call)
    assert report.capstdout == "kept", changed("pytest", "_report_sections")
