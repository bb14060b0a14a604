import re

from morgan.publishing import paths


def test_the_python_in_the_guide_runs_and_finds_designs():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (paths.ROOT / "book" / "guide.md").read_text("utf-8"), re.DOTALL):
        exec(block, names)
    assert names["y"][names["batch"].index].mean() > 5200
    assert names["r2"].mean() > 0
    designs = names["designs"]
    assert (designs.sex == "female").all() and (designs.species == "Gentoo").all() and designs.chance.min() > 0.5
