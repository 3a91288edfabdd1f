import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the filters' tests on one worker. Two would compile the same code at the same time."""
    for item in items:
        group = "filters" if "filters" in item.path.parts[-3:-1] else item.path.name
        item.add_marker(pytest.mark.xdist_group(group))
