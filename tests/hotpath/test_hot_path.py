from systemorph.sw.hotpath.path import hot_path
from systemorph.sw.hotpath.tables import BranchTables, Edge, Kind

B, C, R = Kind.BRANCH, Kind.CALL, Kind.RETURN


def walk(head, *rows, **limits):
    path = hot_path(BranchTables(tuple(Edge(*row) for row in rows), {}), head, **limits)
    return [edge.block_start for edge in path.edges], path.closed


def test_the_heavier_side_is_followed_even_out_of_line():
    rows = [(10, 14, 18, B, 30), (10, 14, 90, B, 70), (90, 94, 22, B, 70)]
    rows += [(18, 26, 10, B, 30), (22, 26, 10, B, 69), (22, 26, 30, B, 1)]
    assert walk(10, *rows) == ([10, 90, 22], True)


def test_each_return_goes_to_its_own_call():
    rows = [(10, 14, 200, C, 5), (18, 22, 200, C, 5), (26, 30, 10, B, 5)]
    rows += [(200, 208, 18, R, 5), (200, 208, 26, R, 5), (200, 208, 500, R, 1000)]
    assert walk(10, *rows) == ([10, 200, 18, 200, 26], True)


def test_a_path_stays_open_at_an_inner_loop_a_return_or_a_gap():
    assert walk(10, (10, 24, 20, B, 9), (20, 24, 20, B, 90), (20, 24, 28, B, 9)) == (
        [10, 20],
        False,
    )
    assert walk(10, (10, 14, 50, R, 9), (50, 54, 10, B, 9)) == ([10], False)
    assert walk(10, (10, 14, 50, B, 9)) == ([10], False)
    assert walk(10) == ([], False)


def test_recursion_ends_at_the_call_depth():
    assert walk(10, (10, 14, 10, C, 9), call_depth=2) == ([10, 10, 10], False)
