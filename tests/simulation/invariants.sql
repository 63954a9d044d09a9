-- One row for each thing that must never be true of a run that has not been set aside.
SELECT 'the journal has a gap, or disagrees with its run' AS broken, uid AS run, NULL AS task FROM perdure.runs
WHERE (seq, seq) <> (SELECT count(*), max(seq) FROM perdure.events WHERE run = uid)
UNION ALL
SELECT 'a task is unfinished after its run', run, tasks.name FROM perdure.tasks JOIN perdure.runs ON uid = run
WHERE runs.finished_at IS NOT NULL AND tasks.finished_at IS NULL
UNION ALL
SELECT 'a task and its launch disagree', run, name FROM perdure.tasks
WHERE (pool IS NULL AND NOT is_held AND (status = 'READY' OR worker IS NOT NULL AND status IN ('LEASED', 'RUNNING')))::integer
   <> (SELECT count(*) FROM perdure.launches WHERE run = tasks.run AND task = tasks.name AND is_ready)
UNION ALL
SELECT 'a worker waits for a task that is not pending', run, name FROM perdure.tasks
WHERE status <> 'PENDING' AND EXISTS (SELECT FROM perdure.launches WHERE run = tasks.run AND task = tasks.name AND NOT is_ready)
UNION ALL
SELECT 'a task and its lease disagree', run, name FROM perdure.tasks
WHERE CASE WHEN worker IS NOT NULL AND status IN ('LEASED', 'RUNNING') THEN attempt END IS DISTINCT FROM
      (SELECT attempt FROM perdure.leases WHERE run = tasks.run AND task = tasks.name AND ended_by IS NULL)
UNION ALL
SELECT 'more attempts are under way than their limit', min(run), min(name) FROM perdure.tasks
WHERE concurrency IS NOT NULL AND NOT is_held AND status IN ('READY', 'LEASED', 'RUNNING') HAVING count(*) > 1
UNION ALL
SELECT 'more attempts started in a period than their rate limit', first.run, first.task FROM perdure.events first
WHERE type = 'TASK_STARTED' AND (SELECT rate['limit']::integer FROM perdure.tasks WHERE (run, name) = (first.run, first.task)) < (
    SELECT count(*) FROM perdure.events JOIN perdure.tasks ON (tasks.run, name) = (events.run, task)
    WHERE type = 'TASK_STARTED' AND time >= first.time AND time < first.time + make_interval(secs => rate['per']::float)
)
UNION ALL
SELECT 'a paused run has a task that is ready', run, tasks.name FROM perdure.tasks JOIN perdure.runs ON uid = run
WHERE is_paused AND status = 'READY' AND (wake_at <= perdure.now()) IS NOT TRUE
UNION ALL
SELECT 'a task was claimed during a pause', run, task FROM perdure.events leased JOIN perdure.runs ON uid = run
WHERE is_paused AND type = 'TASK_LEASED'
  AND leased.seq > (SELECT max(seq) FROM perdure.events WHERE run = uid AND type = 'RUN_PAUSED')
UNION ALL
SELECT 'a task and its ticket disagree', run, name FROM perdure.tasks
WHERE (concurrency IS NOT NULL AND status IN ('READY', 'LEASED', 'RUNNING'))::integer
   <> (SELECT count(*) FROM perdure.tickets WHERE run = tasks.run AND task = tasks.name)
UNION ALL
SELECT 'nothing will wake a task that is due', run, tasks.name FROM perdure.tasks JOIN perdure.runs ON uid = run
WHERE (status = 'RETRYING' OR due_at IS NOT NULL) AND (wake_at <= greatest(due_at, perdure.now())) IS NOT TRUE
UNION ALL
SELECT 'a dead task has no dead letter', run, name FROM perdure.tasks
WHERE status = 'DEAD' AND progress IS NULL AND source IS NULL
  AND NOT EXISTS (SELECT FROM perdure.dead_letters WHERE run = tasks.run AND task = tasks.name COLLATE "C")
UNION ALL
SELECT 'a lease expired for a silence that was too short', run, task FROM perdure.leases
WHERE lost_because = 'it missed 5 heartbeats' AND last_heartbeat > perdure.now() - interval '15 s'
UNION ALL
SELECT 'a run was resumed twice', resumes, NULL FROM perdure.runs WHERE resumes IS NOT NULL GROUP BY 2 HAVING count(*) > 1
