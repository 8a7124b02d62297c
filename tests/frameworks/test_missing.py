import pytest

from tests.programs import python

HIDE = """
import sys
class Hidden:
    def find_spec(self, name, *rest):
        if name in (sys.argv[1], "lightning_utilities"):
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Hidden())
__import__("stepwell_integrations." + sys.argv[1])
"""


@pytest.mark.parametrize("name", ["lightning", "pytorch_lightning", "transformers", "accelerate"])
def test_an_adapter_without_its_framework_says_what_to_install(name):
    last_line = python(HIDE, name, status=1).stderr.splitlines()[-1]
    assert f"pip install {name.replace('_', '-')}`" in last_line
