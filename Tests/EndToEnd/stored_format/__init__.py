"""The stored format: the independent reader, the released samples, and migrations."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.released_extras", f"{__name__}.released_samples")
