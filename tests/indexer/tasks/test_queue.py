"""What the queue keeps of its tasks."""

from benchmarks.harness.processes import wait_for
from indexer.tasks import queue
from indexer.tasks.queue import JOB
from tests.support.pictures import write
from ticnn.types.job_options import JobOptions
from ticnn.types.progress import Progress


def test_a_cancelled_job_keeps_all_that_it_had_done(either, tmp_path, monkeypatch):
    monkeypatch.setattr(queue, "REPORT_SECONDS", 0)
    folder = write(tmp_path / "p", {f"{n}.jpg": b"" for n in range(50)} | {"good.jpg": 1})
    reports = []

    def index(report):
        def cancel_once_all_is_read(progress):
            reports.append(progress)
            if progress.stage not in ("scanning", "comparing", "indexing"):
                either.tasks.cancel(JOB, 1)
            report(progress)

        return either.index([folder], JobOptions(), cancel_once_all_is_read)

    either.tasks.submit(JOB, {}, index)
    wait_for(lambda: either.tasks.get(JOB, 1).finished_at)
    task = either.tasks.get(JOB, 1)
    assert (task.status, task.result) == ("cancelled", None)
    assert (task.partial_result["added"], len(task.partial_result["failed"])) == (1, 50)
    assert (task.progress["failed_count"], len(task.progress["failed"])) == (50, 20)
    assert reports[-1].failed_count == 50  # in a stage after the one in which they failed


def test_tasks_are_paged_and_counted(either):
    tasks = either.tasks
    for number in range(3):
        tasks.record(JOB, {}, Progress("", number))

    def until_cancelled(report):
        wait_for(lambda: report(Progress("waiting", 0)))

    running = tasks.submit(JOB, {}, until_cancelled)
    assert [task.id for task in tasks.latest(JOB, 2, 1)] == [3, 2]
    assert [task.id for task in tasks.latest(JOB, is_open=True)] == [running.id]
    assert [tasks.count(JOB, is_open=each) for each in (None, True, False)] == [4, 1, 3]
