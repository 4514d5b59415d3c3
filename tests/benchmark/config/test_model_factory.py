"""A user's model, named in YAML."""

import pytest

from commodax.benchmark import leaderboard

pytestmark = pytest.mark.usefixtures("user_directory")


def test_sklearn_regressor_needs_only_yaml(commodax, own_model):
    argv = own_model("", "_target_: sklearn.ensemble.RandomForestRegressor\nn_estimators: 3")
    assert commodax("run", *argv, "repeats=2", "horizon=2")[0] == 0
    assert leaderboard("results").set_index("model").loc["mine", "seeds"] == 2


def test_flax_module_accepts_a_list_argument(commodax, own_model):
    code = """
    import flax.linen as nn

    class Mine(nn.Module):
        widths: tuple

        @nn.compact
        def __call__(self, sequence, static, horizon, train):
            x = sequence.reshape(len(sequence), -1)
            for width in self.widths:
                x = nn.relu(nn.Dense(width)(x))
            return nn.Dense(horizon)(x)
    """
    argv = own_model(code, "_target_: mine.Mine\nwidths: [4, 2]")
    assert commodax("run", *argv, "train.epochs=2")[0] == 0
    assert leaderboard("results").set_index("model").loc["mine", "parameters"] == 44 + 10 + 3


def test_target_of_unsupported_type_is_refused(commodax, own_model):
    status, _, stderr = commodax("run", *own_model("class Mine: pass"))
    assert (status, "must give a Flax Linen module" in stderr) == (2, True)


def test_import_error_of_target_is_named(commodax, own_model):
    status, _, stderr = commodax("run", *own_model("import no_such_library"))
    assert (status, "no_such_library" in stderr, "Traceback" in stderr) == (2, True, False)
