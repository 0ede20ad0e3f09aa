"""The parts of a resolver that use a pretrained encoder. They need the extra `neural`."""

from importlib.util import find_spec

from metaopt.errors import UserError

if not (find_spec("torch") and find_spec("transformers")):
    raise UserError(
        'an encoder needs PyTorch and Transformers. Run `pip install ".[neural]"` in the checkout '
        "of metaopt, or `pip install torch transformers`."
    )
