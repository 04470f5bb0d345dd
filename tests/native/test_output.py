"""What is kept of a program's output has a limit, and says where it was cut."""

import pytest

from gpasim.cli import main
from gpasim.native.launch.output import KeptOutput, lines_in

TEXT = "".join(f"é{number}\n" for number in range(100))


def kept(most, chunk):
    output, data = KeptOutput(most), TEXT.encode()
    for start in range(0, len(data), chunk):
        output.add(data[start : start + chunk])
    return output.decode("replace")


@pytest.mark.parametrize("chunk", [1, 7, 1000])
def test_output_is_whole_up_to_the_limit_and_has_both_ends_beyond_it(chunk):
    assert kept(len(TEXT.encode()), chunk) == TEXT
    cut = kept(18, chunk)
    assert (
        cut
        == "é0\né1\n\ufffd\n[gpasim left out 472 bytes here, with 96 line ends]\n\ufffd98\né99\n"
    )
    assert lines_in(cut) == 100


def test_a_search_keeps_little_of_much_output_and_shows_its_end(compiled, capfd):
    source = """
        #include <stdio.h>
        int main(void) { for (int i = 1; i <= 1000000; i++) printf("%d\\n", i); return 1; }
    """
    search = ["exec", "--runs", "1", "--workers", "1"]
    assert main([*search, "--", str(compiled(source))]) == 1
    shown = capfd.readouterr().out
    assert "(the last 200 of 1,000,000 lines):\n    999801\n" in shown
    assert main([*search, "--json", "--", str(compiled(source))]) == 1
    assert len(capfd.readouterr().out) < 3 << 20
