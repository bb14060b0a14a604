"""Make nbval compare numbers within a tolerance, and skip chapters whose measured file is unavailable."""

import re

import pytest
from nbval.plugin import IPyNbCell

NUMBER = re.compile(r"(-?\d+(?:\.\d+)?)")


class Output(str):
    """Text whose decimals may differ by 3%, or by one in the last place, as they do between processors."""

    def __eq__(self, other):
        mine, theirs = NUMBER.split(self), NUMBER.split(other)
        return mine[::2] == theirs[::2] and all(map(self._close, mine[1::2], theirs[1::2]))

    def __ne__(self, other):
        return not self == other

    @staticmethod
    def _close(a, b):
        last_place = 10.0 ** -len(a.partition(".")[2])
        return abs(float(a) - float(b)) <= max(1.01 * last_place, 0.03 * abs(float(a)))


IPyNbCell.sanitize = lambda _, value: Output(value) if isinstance(value, str) else value


def pytest_collectstart(collector):
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("stderr",)


def pytest_collection_modifyitems(items):
    from morgan.publishing import paths
    from morgan.publishing.reproduce import missing_data

    reasons = {}
    for item in items:
        if isinstance(item, IPyNbCell):
            if item.path.parent == paths.NOTEBOOKS and item.path not in reasons:
                reasons[item.path] = missing_data(item.path.stem)
            if reasons.get(item.path):
                item.parent.add_marker(pytest.mark.skip(reason=reasons[item.path]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    # nbval itself passes a cell that was never run.
    if isinstance(item, IPyNbCell) and item.cell.execution_count is None:
        pytest.fail(f"{item.path.name} has a cell without outputs. Run `morgan reproduce --update`.", pytrace=False)
    return (yield)
