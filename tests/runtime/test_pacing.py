"""One thread keeps at a backlog, unless that could keep other work waiting."""

from tasks import pacing


def batches_run(backlog):
    left = iter(range(backlog - 1, -1, -1))
    run = []
    with pacing.thread_in_use():
        pacing.Pace().run(lambda: run.append(next(left)) or bool(run[-1]))
    return len(run)


def test_a_backlog_is_worked_off_while_another_thread_is_free():
    assert (batches_run(1), batches_run(5)) == (1, 5)


def test_the_last_free_thread_is_given_up_after_each_batch(configure):
    configure(worker_threads=1)
    assert batches_run(5) == 1
