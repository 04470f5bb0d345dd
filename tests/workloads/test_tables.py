"""Hand-made tables, as people and spreadsheets save them."""

import gzip

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from gpasim import Barrier, Copy, Dispatch, Draw, InputError, ms

CLEAN = "name,duration_ms\nshadows,1.5\nécran,1234.25\n"
EXPECTED = [Dispatch(name="shadows", duration=0.0015), Dispatch(name="écran", duration=1.23425)]


def millis(workload):
    return [round(work.duration / ms, 6) for work in workload]


def skipped(workload):
    return {entry.reason: entry.lines for entry in workload.skipped}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", " , "),
        *(CLEAN.replace(",", separator) for separator in ";\t|"),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")),
        *(CLEAN.encode(name) for name in ("utf-32", "cp1252")),
        gzip.compress(CLEAN.encode("utf-16"), mtime=0),
        "sep=;\nname;duration_ms\nshadows;1,5\nécran;1.234,25\n",
        'name,duration_ms\nshadows,"1,5"\nécran,"1234,25"\n',
        'name,duration_ms\nshadows,1.5\nécran,"1,234.25"\n',
        "name;duration_ms\nshadows;1,5\nécran;1\N{NARROW NO-BREAK SPACE}234,25\n",
        "name,duration_ms\nshadows,1.5E+00\nécran,1.23425e3\n",
        "name,duration\nshadows,1500 µs\nécran,1.23425s\n",
        "name,duration_ms\nshadows,1500us\nécran,1234.25\n",
        "name,duration\n,(ms)\nshadows,1.5\nécran,1234.25\n",
        "Duration (ms),Pass\n1.5,shadows\n1234.25,écran\n",
        "shadows,1.5 ms\nécran,1234.25 ms\n",
        f"[Frame 12]\nName,Night level\nDuration,5 s\n\n{CLEAN}",
        f"{CLEAN}Total,1235.75\n",
        f"{CLEAN}Sum,1235.75\n",
        f"{CLEAN}Total GPU time,1235.75\nAverage,617.875\n",
        f"{CLEAN}Gesamtergebnis,1235.75\n",
        f"{CLEAN}# a remark, with a comma, or two\nname,duration_ms\n",
        "| name | ms |\n|---|--:|\n| shadows | 1.5 |\n| écran | 1234.25 |\n",
        *(
            CLEAN.replace("name,duration_ms", header)
            for header in (
                "NAME,DURATION_MS",
                "Name,DurationMs",
                "Kernel Name,GPU Time [ms]",
                "pass,time in milliseconds",
                "pass,duration/ms",
                "Schritt,Dauer (ms)",
                "name,duration\N{FULLWIDTH LEFT PARENTHESIS}ms\N{FULLWIDTH RIGHT PARENTHESIS}",
            )
        ),
    ],
)
def test_every_way_of_saving_gives_the_same_work(load, content):
    assert list(load(content)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("name,duration\n\na,2", r"line 3: .*no unit.*--unit", {"unit": "us"}, [0.002]),
        ("name,durations\na,2", "no unit", {"unit": "MS"}, [2]),
        ("name,duration\na,1ms\nb,2", "line 3: .*no unit", {"unit": "s"}, [1, 2000]),
        ('name,ms\na,"1,234"', r"line 2: .*1\.234 or 1234.*--decimal", {"decimal": "."}, [1234]),
        ("name;ms\na;1.234", "line 2: .*--decimal", {"decimal": "comma"}, [1234]),
        ("name\tms\na\t1,234", "line 2: .*--decimal", {"decimal": "comma"}, [1.234]),
        ("name;ms\na;1.5\nb;2,5\nc;1.234", "line 4", None, None),
        ("name,a (ms),b (ms)\nx,1,2", "--duration-column", {"duration_column": "B (ms)"}, [2]),
        ("name,Zeit\nx,1ms", "line 1: .*--duration-column", {"duration_column": "zeit"}, [1]),
    ],
)
def test_what_is_ambiguous_is_refused_until_an_option_settles_it(
    load, content, message, options, expected
):
    with pytest.raises(InputError, match=message):
        load(content)
    assert options is None or millis(load(content, **options)) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("name;ms\na;1.234\nb;0,5", [1234, 0.5]),
        ("name;ms\na;1.234\nb;0.125", [1.234, 0.125]),
        ("name;ms\na;1,234", [1.234]),
        ("name,ms\na,1.234", [1.234]),
        ('name,ms\na,"1,234"\nb,"1,234,567"', [1234, 1234567]),
        ("name;ns\na;1,234", [0.001234]),
        ("name,start (s),end (s)\na,1,1.5", [500]),
        ("name,cpu (ms),gpu (ms)\na,1,2", [2]),
        ("name,time (%),time (us)\na,50,2", [0.002]),
        ("name,ms\nmul,1\nadd,2\nsum,5", [1, 2, 5]),
        ("name,ms\n#1,1", [1]),
        ("name,duration\na,0", [0]),
    ],
)
def test_what_the_rest_of_the_file_settles(load, content, expected):
    assert millis(load(content)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,ms\na,-1", "line 2: the duration '-1' is negative"),
        ("name,ms\na,\N{MINUS SIGN}1", "negative"),
        ("name,ms\na,NaN", "line 2: the duration 'NaN' is not a time"),
        ("name,ms\na,inf", "not a time"),
        ("name,ms\na,#DIV/0!", "not a time"),
        ("name,ms\na,12 cycles", "not a time"),
        ("name,ms\na,1.2.3", "not a time"),
        ("name,ms\na,1e999", "too large"),
        ("name,s\na,1e8", "limit is 10,000,000 s"),
        ("name,ms\na,1,5", "line 2: this row has 3 cells, and the header has 2"),
        ('name,ms\n"a,1\nb,2\n', "line 2: a quote opens here"),
        ('name,ms,remark\na,1,"x\nb,2,y\n', "line 2: a quote opens here"),
        ('name,ms\n"a,1\nb,2\n"c",3\n', "line 2: a quote opens here .* up to line 4"),
        ("name,ms,groups\na,1,many", "line 2: 'groups' is 'many'"),
        ("name,time (100 ns)\na,1", "no column is a duration"),
        ("name,ms\n", "no GPU work"),
        ("just some words\n", "neither a Chrome trace nor a table"),
        ("a,b,c\n1,2,3", "no column is headed as the name"),
        (" \n", "empty"),
        ("name,ms\na,\x1b[2J", r"\\x1b"),
    ],
)
def test_bad_tables_name_the_line_and_the_cause(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_all_that_is_left_out_is_reported(load):
    workload = load("Frame 9\nname,ms,owner\na,1,me\nb,,me\nc,n/a\n# later\nTotal,1\n")
    assert millis(workload) == [1]
    assert skipped(workload) == {
        "text above the header": (1,),
        "rows with no duration": (4, 5),
        "comments": (6,),
        "totals": (7,),
    }
    assert workload.notes == ("Columns not used: 'owner'.", "'ms' was taken for the duration.")


def test_a_row_that_may_be_a_total_is_work_and_gets_a_note(load):
    workload = load("name,duration_ms\nFrame,9\na,2\nb,3\nAverage,4\n")
    assert millis(workload) == [9, 2, 3, 4]
    assert workload.notes == (
        "'Frame' is as long as all other rows together, and was read as work. If it is a total, "
        "remove it (first on line 2).",
    )


def test_queues_starts_and_kinds(load):
    workload = load(
        "name,kind,queue,start,duration_ms,groups,bytes\n"
        "late,draw,Graphics,12,1\n"
        "after,barrier,graphics,,0.5\n"
        "cull,,2.0,11,1,64\n"
        "upload,,copy,10,1,,4096\n"
    )
    assert [(piece.work, piece.queue, piece.start) for piece in workload.pieces] == [
        (Copy(4096, name="upload", duration=0.001, direction="upload"), "copy", 0),
        (Dispatch(name="cull", duration=0.001, groups=64), "queue 2", 0.001),
        (Draw(name="late", duration=0.001), "graphics", 0.002),
        (Barrier(name="after", duration=0.0005), "graphics", 0.003),
    ]
    assert "'start' has no unit, so it is in ms like the rest." in workload.notes


def test_without_starts_the_order_is_the_files(load):
    workload = load("name,queue,ms\na,x,5\nb,x,5\nc,y,1")
    assert [(p.work.name, p.start) for p in workload.pieces] == [(n, None) for n in "abc"]


def test_a_guess_at_the_names_is_reported(load):
    assert load("Index,duration_ms\n0,1").notes == ("'Index' was taken for the name.",)


def test_a_unit_that_the_file_overrules_is_reported(load):
    workload = load(CLEAN, unit="us")
    assert list(workload) == EXPECTED
    assert "the unit given was not used" in workload.notes[0]


@pytest.mark.parametrize("options", [{"unit": "h"}, {"unit": 1e-3}, {"decimal": ";"}])
def test_bad_options(load, options):
    with pytest.raises(InputError, match=" not "):
        load(CLEAN, **options)


FRAGMENTS = st.sampled_from(
    [*',;\t"\n\n#-.e(){}[]:', "name", "ms", "start", "groups", "1", "0", "1,5", "999", "total", "²"]
)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["", "name,ms\n", "name;start;end;groups\n"]), st.lists(FRAGMENTS))
def test_any_text_gives_work_or_an_input_error(load, header, fragments):
    try:
        workload = load(header + "".join(fragments), unit="ms")
    except InputError:
        return
    assert len(workload) > 0
