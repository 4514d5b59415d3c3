from generated import generate_random_walks

from commodax.benchmark.data.zeros import find_stray_zeros


def test_stray_zero_is_independent_of_the_size_of_later_moves():
    prices = generate_random_walks((2, 80))
    prices[:, 8] = 0
    prices[1, 20:] *= 1000
    assert find_stray_zeros(prices)[:, 8].all()
