-- The new columns have defaults, since a replica of the release before goes on writing during an upgrade.

ALTER TABLE perdure.tasks
    ADD is_in_doubt    boolean NOT NULL DEFAULT false,
    ADD parked_effects integer NOT NULL DEFAULT 0,
    ADD response_seq   bigint,
    ADD actor          text,
    ADD is_interrupted boolean NOT NULL DEFAULT false,
    ADD rate           jsonb,
    ADD is_throttled   boolean NOT NULL DEFAULT false;
CREATE INDEX tasks_throttled ON perdure.tasks (tenant, (rate->>'key'), ready_at, position)
    WHERE is_throttled AND status = 'READY';
CREATE INDEX tasks_that_undo ON perdure.tasks (run) WHERE name LIKE '%/undo';

CREATE OR REPLACE FUNCTION perdure.task_of(run text, tenant text) RETURNS perdure.tasks LANGUAGE sql STABLE AS $$
    SELECT json_populate_record(
        NULL::perdure.tasks,
        json_build_object(
            'run', run, 'tenant', tenant, 'is_in_doubt', false, 'parked_effects', 0, 'is_throttled', false,
            'is_interrupted', false
        )
    )
$$;

ALTER TABLE perdure.runs
    ADD is_undoing        boolean NOT NULL DEFAULT false,
    ADD is_paused         boolean NOT NULL DEFAULT false,
    ADD is_paused_in_spec boolean NOT NULL DEFAULT false,  -- As the Run object was when it was last acted on.
    ADD published_at      timestamptz;
DROP INDEX perdure.runs_to_publish;
CREATE INDEX runs_to_publish ON perdure.runs (driver, (finished_at IS NOT NULL), published_at NULLS FIRST, id)
    WHERE published < revision;

CREATE INDEX tasks_by_signal ON perdure.tasks (run, signal) WHERE signal IS NOT NULL;

ALTER TABLE perdure.effects ADD on_doubt text CHECK (on_doubt IN ('repeat', 'park'));

-- Whether the task is to give up its attempt, as in `RunState.must_stop`.
CREATE FUNCTION perdure.must_stop(run perdure.runs, task text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT $1.interrupted AND ($1.is_undoing OR $1.is_deleted OR $2 NOT LIKE '%/undo')
        OR EXISTS (SELECT FROM perdure.tasks WHERE (tasks.run, name) = ($1.uid, $2) AND is_interrupted)
$$;

-- One row for each attempt that counts against a rate limit: from when it gets its turn until `counts_until`. A row may
-- outlive its run.
CREATE TABLE perdure.turns (
    tenant       text NOT NULL,
    key          text NOT NULL,
    run          text NOT NULL,
    task         text NOT NULL,
    launch       integer NOT NULL,
    rate         jsonb NOT NULL,
    counts_until timestamptz,  -- Null until the attempt is known to have made its start.
    PRIMARY KEY (run, task, launch)
);
CREATE INDEX turns_by_key ON perdure.turns (tenant, key);
CREATE INDEX turns_by_end ON perdure.turns (counts_until);

-- Gives turns to the tasks of one key that have waited longest, and returns those that have one. The lock is held to the
-- end of the transaction, and each statement after it sees what its last holder did. So two replicas cannot both fill a gap.
CREATE FUNCTION perdure.take_turns(of_tenant text, of_key text, of_driver text, newest_format integer, most integer)
RETURNS SETOF perdure.turns LANGUAGE plpgsql AS $$
DECLARE
    waiting perdure.tasks;
    taken   integer;
    lowest  integer;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(of_tenant || '/' || of_key, 0));
    SELECT count(*), min(rate['limit']::integer) INTO taken, lowest FROM perdure.turns
    WHERE (tenant, key) = (of_tenant, of_key) AND coalesce(counts_until > perdure.now(), true);
    FOR waiting IN
        SELECT * FROM perdure.tasks
        WHERE is_throttled AND status = 'READY' AND (tenant, rate->>'key') = (of_tenant, of_key)
          AND (SELECT driver = of_driver AND format <= newest_format FROM perdure.runs WHERE uid = run)
        ORDER BY ready_at, position LIMIT most
    LOOP
        RETURN QUERY SELECT * FROM perdure.turns
        WHERE (run, task, launch) = (waiting.run, waiting.name, waiting.launch) AND counts_until IS NULL;
        CONTINUE WHEN FOUND;
        lowest := least(lowest, waiting.rate['limit']::integer);
        EXIT WHEN taken >= lowest;
        taken := taken + 1;
        RETURN QUERY INSERT INTO perdure.turns
        VALUES (of_tenant, of_key, waiting.run, waiting.name, waiting.launch, waiting.rate)
        ON CONFLICT (run, task, launch) DO UPDATE SET counts_until = NULL RETURNING *;
    END LOOP;
END $$;

-- Who has asked the API for a Run. The object carries only the token, since whoever creates a Run can write anything there.
CREATE TABLE perdure.submissions (
    token         text PRIMARY KEY,
    namespace_uid text NOT NULL,
    name          text NOT NULL,
    caller        json NOT NULL,
    run           text,  -- The first Run of that name to show the token.
    created_at    timestamptz NOT NULL
);
CREATE INDEX submissions_by_age ON perdure.submissions (created_at);

ALTER TABLE perdure.dead_letters
    ADD outcome_unknown boolean NOT NULL DEFAULT false,
    ADD actor           text;  -- Who retried or discarded it. A sealed journal cannot say.
CREATE INDEX dead_letters_of_undos ON perdure.dead_letters (run, number) WHERE task LIKE '%/undo';
CREATE INDEX dead_letters_in_doubt ON perdure.dead_letters (run, number) WHERE outcome_unknown;

-- Format 1 took a 5xx, or an answer that could not be stored, for proof that a request had no effect.
-- The subquery keeps the JSON operators away from all other events, which may hold a \u0000.
UPDATE perdure.dead_letters letter SET outcome_unknown = true
WHERE (
    SELECT (data->>'outcomeUnknown')::boolean
        OR data->'error'->>'message' ~ '^(POST|PUT|PATCH|DELETE) \S+ answered [25]\d\d'
    FROM perdure.events WHERE (run, seq) = (letter.run, letter.seq)
);

CREATE OR REPLACE VIEW perdure.dead_letter_views AS
SELECT letter.id, number, letter.namespace_uid, namespace, workflow, runs.name AS run, uid AS run_uid, task, status,
       letter.created_at,
       (SELECT name FROM perdure.runs WHERE uid = requeued_by) AS requeued_as,
       (SELECT attempt FROM perdure.tasks WHERE run = letter.run AND name = letter.task COLLATE "default") AS attempts,
       (SELECT data FROM perdure.events WHERE run = letter.run AND seq = letter.seq) AS data,
       outcome_unknown, actor
FROM perdure.dead_letters letter JOIN perdure.runs ON runs.uid = letter.run;

-- What follows gives the facts from which `core.status_messages` words a run's or a task's message. It takes the place of
-- `task_views`, `run_views` and `want_of_a_slot`, which only a replica of the release before reads.

-- Null unless the run, or with a name its task, is queued for a slot.
CREATE FUNCTION perdure.slot_wait(run text, task text) RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_object('key', concurrency->>'key', 'limit', concurrency['limit'], 'local_holder', (
        SELECT name FROM perdure.tickets other JOIN perdure.runs ON uid = other.run
        WHERE other.queue = own.queue AND slot IS NOT NULL AND starts_with(driver, 'local/') ORDER BY slot LIMIT 1
    ))
    FROM perdure.tickets own WHERE (own.run, own.task) = ($1, $2) AND slot IS NULL
$$;

CREATE VIEW perdure.task_facts AS
SELECT tasks.*, tasks.attempt AS attempts,
       source IS NOT NULL AND finished_at IS NOT NULL AND status <> 'CANCELLED' AS inherited,
       -- Null unless something outside the run keeps the task from starting.
       coalesce(
           (SELECT json_build_object('launch', waiting_for) FROM perdure.launches
            WHERE run = tasks.run AND task = tasks.name AND waiting_for IS NOT NULL),
           (SELECT json_build_object('slot', slot) FROM perdure.slot_wait(tasks.run, tasks.name) slot
            WHERE is_held AND slot IS NOT NULL),
           CASE WHEN is_throttled AND status = 'READY' THEN json_build_object('rate', rate) END,
           (SELECT json_build_object('pool', pool, 'pool_problem', holdup)
            FROM (SELECT) own LEFT JOIN perdure.pools ON (namespace_uid, pools.name) = (tenant, pool)
            WHERE status = 'READY' AND pool IS NOT NULL AND NOT starts_with(tenant, 'local/')
              AND (pools.name IS NULL OR holdup IS NOT NULL))
       ) AS holdup,
       (SELECT json_build_object(
                   'holdup', CASE WHEN request.child IS NULL THEN holdup END,
                   'is_lost', EXISTS (SELECT FROM perdure.runs WHERE uid = request.child AND driver IS NULL))
        FROM perdure.children request
        WHERE status = 'WAITING' AND (request.run, request.name) = (tasks.run, tasks.child)) AS child_facts,
       status = 'SUCCEEDED' AND attempt = 0 AND source IS NULL
           AND EXISTS (SELECT FROM perdure.events WHERE run = tasks.run AND seq = output_seq AND type = 'TASK_CACHED' OFFSET 0)
           AS is_cached,
       (SELECT data FROM perdure.events WHERE run = coalesce(tasks.source, tasks.run) AND seq = tasks.output_seq) AS result
FROM perdure.tasks;

CREATE VIEW perdure.run_facts AS
SELECT runs.*, (SELECT time FROM perdure.events WHERE run = uid AND seq = runs.seq) AS last_event_at,
       driver IS NULL AS is_set_aside,
       coalesce(finished_at IS NULL AND starts_with(driver, 'local/') AND NOT EXISTS (
           SELECT FROM perdure.drivers WHERE drivers.name = driver AND ticked_at > perdure.now() - 5 * heartbeat OFFSET 0
       ), false) AS is_undriven,
       CASE WHEN is_held AND finished_at IS NULL THEN perdure.slot_wait(uid, '') END AS slot_wait,
       CASE WHEN finished_at IS NULL AND error IS NULL THEN (
           SELECT to_json(first) FROM (
               SELECT name, status, error, signal, due_at, child, progress, holdup, child_facts, is_cached
               FROM perdure.task_facts task
               WHERE run = runs.uid AND (status IN ('READY', 'RETRYING', 'WAITING') OR status = 'RUNNING' AND is_held)
                 AND (status = 'WAITING' OR task.error IS NOT NULL OR holdup IS NOT NULL)
               ORDER BY position LIMIT 1
           ) first
       ) END AS waiting_task,
       ARRAY(
           -- A run that only finishes `finally` ends with the doubts that it has left pending in the runs before it.
           WITH RECURSIVE chain AS (
               SELECT runs.uid, runs.resumes
               UNION ALL
               SELECT earlier.uid, earlier.resumes FROM chain, LATERAL (
                   SELECT uid, resumes FROM perdure.runs WHERE uid = chain.resumes AND phase <> 'SUCCEEDED' OFFSET 0
               ) earlier
           )
           SELECT task FROM chain, LATERAL (
               SELECT task, number FROM perdure.dead_letters
               WHERE run = chain.uid AND outcome_unknown AND (run = runs.uid OR status = 'PENDING')
               ORDER BY number LIMIT 4
           ) letter
           ORDER BY number LIMIT 4
       ) AS tasks_in_doubt,
       ARRAY(
           SELECT task FROM perdure.dead_letters WHERE run = runs.uid AND task LIKE '%/undo' ORDER BY number LIMIT 4
       ) AS failed_undos
FROM perdure.runs;

-- A statement that the release before has prepared fails from now on if its `*` has gained a column. That release
-- prepares it afresh once it has had to connect again.
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE (datname, usename) = (current_database(), current_user) AND starts_with(application_name, 'perdure ')
  AND pid <> pg_backend_pid();
