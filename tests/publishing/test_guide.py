import re

from morgan.publishing import paths


def test_the_python_in_the_guide_runs_and_finds_designs():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (paths.ROOT / "book" / "guide.md").read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert len(names["good"]) > 20 and (names["good"].species == "Gentoo").mean() > 0.8
    assert names["r2"].mean() > 0
    assert 0 < names["ranking"].chance.mean() < 0.5
