"""Make nbval allow for rounding, and skip chapters whose measured file is unavailable."""

import pytest
from nbval.plugin import IPyNbCell

from morgan.publishing import outputs


class Output(str):
    def __eq__(self, other):
        return outputs.agree(self, other)

    def __ne__(self, other):
        return not self == other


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
