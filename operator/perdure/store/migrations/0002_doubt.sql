-- The new columns have defaults, since a replica of the release before goes on writing during an upgrade.

ALTER TABLE perdure.tasks
    ADD is_in_doubt    boolean NOT NULL DEFAULT false,
    ADD parked_effects integer NOT NULL DEFAULT 0,
    ADD failure_seq    bigint,
    ADD actor          text,
    ADD is_interrupted boolean NOT NULL DEFAULT false,
    ADD rate           jsonb,
    ADD files          jsonb,
    ADD bounds         jsonb,
    ADD resources      jsonb,
    ADD give_up_at     timestamptz,
    ADD is_throttled   boolean NOT NULL DEFAULT false;
UPDATE perdure.tasks SET failure_seq = (
    SELECT max(seq) FROM perdure.events
    WHERE events.run = tasks.run AND task = tasks.name AND type = 'TASK_FAILED' AND NOT starts_with(type, 'ITERATION')
) WHERE failures > 0 AND status <> 'SUCCEEDED';
CREATE INDEX tasks_throttled ON perdure.tasks (tenant, (rate->>'key'), ready_at, position)
    WHERE is_throttled AND status = 'READY';
CREATE INDEX tasks_with_files ON perdure.tasks (run, position) WHERE files IS NOT NULL;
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
    ADD published_at      timestamptz,
    ADD skipped           double precision NOT NULL DEFAULT 0,
    ADD has_files         boolean NOT NULL DEFAULT false,
    ADD keep_files        interval NOT NULL DEFAULT '-1 second',
    ADD has_object        boolean NOT NULL DEFAULT true,
    ADD is_collected      boolean NOT NULL DEFAULT true;  -- Of a child: whether its parent has been told of its end.
ALTER TABLE perdure.runs ALTER is_collected SET DEFAULT false;
UPDATE perdure.runs SET is_collected = false WHERE uid IN (SELECT child FROM perdure.children WHERE NOT is_settled);
CREATE INDEX runs_to_collect ON perdure.runs (finished_at)
    WHERE parent IS NOT NULL AND finished_at IS NOT NULL AND NOT is_collected;
-- Kubernetes keeps the names of the others apart.
CREATE UNIQUE INDEX names_without_objects ON perdure.runs (namespace_uid, name) WHERE NOT has_object;
CREATE INDEX runs_with_files ON perdure.runs (keep_files, finished_at) WHERE has_files AND finished_at IS NOT NULL;
DROP INDEX perdure.runs_to_publish;
CREATE INDEX runs_to_publish ON perdure.runs (driver, (finished_at IS NOT NULL), published_at NULLS FIRST, id)
    WHERE published < revision;

-- How far the runs without objects have come. The cluster has a copy, and a database that is behind it begins a new epoch.
ALTER TABLE perdure.drivers
    ADD epoch    text NOT NULL DEFAULT '',
    ADD progress bigint NOT NULL DEFAULT 0;

ALTER TABLE perdure.launches
    ADD id        bigint GENERATED ALWAYS AS IDENTITY,
    ADD driver    text,  -- These two are its run's, so that one index is the queue of every namespace.
    ADD namespace text,
    ADD is_ready  boolean NOT NULL DEFAULT true,  -- False while the steps before its task are still at work.
    ADD is_ahead  boolean NOT NULL DEFAULT false;  -- Whether it counts on a worker that starts ahead of the task.
UPDATE perdure.launches SET (driver, namespace) = (SELECT driver, namespace FROM perdure.runs WHERE uid = run);
CREATE INDEX launches_to_create ON perdure.launches (driver, namespace, not_before, id) WHERE is_ready AND NOT is_created;
CREATE INDEX launches_created ON perdure.launches (driver, namespace) WHERE is_created;
CREATE INDEX launches_ahead ON perdure.launches (driver, is_created, not_before) WHERE is_ahead AND NOT is_ready;

-- A trigger, so that the launches of a replica of the release before are queued too.
CREATE FUNCTION perdure.queue_a_launch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    SELECT driver, namespace INTO NEW.driver, NEW.namespace FROM perdure.runs WHERE uid = NEW.run;
    RETURN NEW;
END $$;
CREATE TRIGGER queue_a_launch BEFORE INSERT ON perdure.launches FOR EACH ROW EXECUTE FUNCTION perdure.queue_a_launch();

-- Whether each poll looks at the request. The others are found only when their child is to be made or has ended.
ALTER TABLE perdure.children ADD is_watched boolean NOT NULL DEFAULT true;
CREATE INDEX children_to_make ON perdure.children (not_before, seq) WHERE child IS NULL AND NOT is_settled;
CREATE INDEX children_watched ON perdure.children (run) WHERE is_watched AND NOT is_settled;

CREATE INDEX tasks_by_signal ON perdure.tasks (run, signal) WHERE signal IS NOT NULL;

ALTER TABLE perdure.leases ADD progress jsonb;  -- As the step last told it.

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

-- One row for each sending of a file's bytes, which its store keeps under `id`. It is open until it is stored or has a
-- time to be swept. No two attempts share one, so none can write over another's bytes.
CREATE TABLE perdure.uploads (
    id         text PRIMARY KEY,
    tenant     text NOT NULL,
    store      text NOT NULL,
    part_size  integer NOT NULL,
    lease      text,  -- Null for a user's.
    reserved   bigint NOT NULL DEFAULT 0,
    written_at timestamptz NOT NULL,
    is_stored  boolean NOT NULL DEFAULT false,
    sweep_at   timestamptz CHECK (NOT (is_stored AND sweep_at IS NOT NULL))
);
CREATE INDEX uploads_not_stored ON perdure.uploads (sweep_at) WHERE NOT is_stored;

-- The bytes of the uploads whose store is Postgres.
CREATE TABLE perdure.file_parts (
    upload  text NOT NULL REFERENCES perdure.uploads ON DELETE CASCADE,
    number  integer NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (upload, number)
);
ALTER TABLE perdure.file_parts ALTER content SET STORAGE EXTERNAL;

-- The sum of `uploads.reserved`.
CREATE TABLE perdure.file_usage (
    tenant    text PRIMARY KEY,
    namespace text NOT NULL,
    bytes     bigint NOT NULL
);

CREATE TABLE perdure.files (
    tenant     text NOT NULL,
    sha256     text NOT NULL,
    size       bigint NOT NULL,
    upload     text NOT NULL UNIQUE REFERENCES perdure.uploads,
    is_corrupt boolean NOT NULL DEFAULT false,  -- The next upload of this content then takes its place.
    PRIMARY KEY (tenant, sha256)
);

-- What keeps a file: a run whose journal refers to it, the attempt that is about to report it, or a user's upload that
-- no run has taken up. A hold with none of these has been released, and `collect_files` sees to it.
CREATE TABLE perdure.file_holds (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tenant text NOT NULL,
    sha256 text NOT NULL,
    run    text REFERENCES perdure.runs ON DELETE SET NULL,
    lease  text,
    until  timestamptz,
    FOREIGN KEY (tenant, sha256) REFERENCES perdure.files,
    UNIQUE (run, sha256)
);
CREATE INDEX file_holds_by_file ON perdure.file_holds (tenant, sha256, until);
CREATE INDEX file_holds_of_no_run ON perdure.file_holds (coalesce(until, '-infinity')) WHERE run IS NULL;

CREATE FUNCTION perdure.is_live(lease text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM perdure.leases WHERE token = $1 AND ended_by IS NULL AND lost_because IS NULL)
$$;

-- Makes a run hold those of these files that its namespace has, and returns the sound ones. The lock either keeps
-- `collect_files` away from a file, or waits and finds it gone. Each new hold takes up one of the users' uploads.
CREATE FUNCTION perdure.hold_files(holder text, of_tenant text, digests text[]) RETURNS SETOF text LANGUAGE sql AS $$
    WITH found AS (
        SELECT sha256, is_corrupt FROM perdure.files WHERE tenant = of_tenant AND sha256 = ANY(digests) FOR KEY SHARE
    ), held AS (
        INSERT INTO perdure.file_holds (tenant, sha256, run) SELECT of_tenant, sha256, holder FROM found
        ON CONFLICT DO NOTHING RETURNING sha256
    ), taken_up AS (
        UPDATE perdure.file_holds SET until = NULL WHERE id = ANY(ARRAY(
            SELECT (
                SELECT id FROM perdure.file_holds WHERE (tenant, sha256) = (of_tenant, held.sha256) AND until IS NOT NULL
                ORDER BY until LIMIT 1 FOR UPDATE SKIP LOCKED
            ) FROM held
        ))
    )
    SELECT sha256 FROM found WHERE NOT is_corrupt
$$;

-- Makes room for an upload to grow to a size. Returns the cap that is in the way, if any.
CREATE FUNCTION perdure.reserve_room(of_upload text, of_namespace text, size bigint, total bigint, share bigint)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    own perdure.uploads;
BEGIN
    SELECT * INTO own FROM perdure.uploads WHERE id = of_upload AND sweep_at IS NULL AND reserved < size FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended('room for files', 0));
    IF coalesce((SELECT bytes FROM perdure.file_usage WHERE tenant = own.tenant), 0) + size - own.reserved > share THEN
        RETURN 'share';
    ELSIF (SELECT coalesce(sum(bytes), 0) FROM perdure.file_usage) + size - own.reserved > total THEN
        RETURN 'total';
    END IF;
    INSERT INTO perdure.file_usage VALUES (own.tenant, of_namespace, size - own.reserved)
    ON CONFLICT (tenant) DO UPDATE SET bytes = file_usage.bytes + excluded.bytes;
    UPDATE perdure.uploads SET reserved = size WHERE id = of_upload;
    RETURN NULL;
END $$;

-- Makes an open upload the namespace's file of that content, unless there is one already that is not `unusable`, and
-- holds the file. False if the upload has been given up.
CREATE FUNCTION perdure.publish_file(of_upload text, digest text, bytes bigint, unusable text, keep interval)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    own   perdure.uploads;
    known perdure.files;
BEGIN
    SELECT * INTO own FROM perdure.uploads WHERE id = of_upload FOR NO KEY UPDATE;
    LOOP
        SELECT * INTO known FROM perdure.files WHERE (tenant, sha256) = (own.tenant, digest) FOR UPDATE;
        EXIT WHEN FOUND;
        IF own.id IS NULL OR own.is_stored OR own.sweep_at IS NOT NULL THEN
            RETURN false;
        END IF;
        INSERT INTO perdure.files VALUES (own.tenant, digest, bytes, own.id) ON CONFLICT DO NOTHING;
    END LOOP;
    IF NOT own.is_stored AND own.sweep_at IS NULL THEN
        IF known.upload = own.id OR known.is_corrupt OR known.size <> bytes OR known.upload = unusable THEN
            UPDATE perdure.files SET upload = own.id, size = bytes, is_corrupt = false
            WHERE (tenant, sha256) = (own.tenant, digest);
            UPDATE perdure.uploads SET is_stored = id = own.id, sweep_at = CASE WHEN id <> own.id THEN perdure.now() END
            WHERE id IN (own.id, known.upload);
        ELSE
            UPDATE perdure.uploads SET sweep_at = perdure.now() WHERE id = own.id;
        END IF;
    END IF;
    INSERT INTO perdure.file_holds (tenant, sha256, lease, until)
    VALUES (own.tenant, digest, own.lease, CASE WHEN own.lease IS NULL THEN perdure.now() + keep END);
    RETURN true;
END $$;

-- Forgets released holds, and gives up each file that has no other. Returns how many holds it has dealt with. It waits
-- for no file's lock, since an append takes several in any order.
CREATE FUNCTION perdure.collect_files(most integer) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    released perdure.file_holds;
    spent    text;
    done     integer := 0;
BEGIN
    FOR released IN
        SELECT * FROM perdure.file_holds
        WHERE run IS NULL AND coalesce(until, '-infinity') <= perdure.now() AND NOT perdure.is_live(lease)
        LIMIT most FOR UPDATE SKIP LOCKED
    LOOP
        SELECT upload INTO spent FROM perdure.files WHERE (tenant, sha256) = (released.tenant, released.sha256)
        FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        done := done + 1;
        DELETE FROM perdure.file_holds WHERE id = released.id;
        CONTINUE WHEN EXISTS (SELECT FROM perdure.file_holds WHERE (tenant, sha256) = (released.tenant, released.sha256));
        DELETE FROM perdure.files WHERE upload = spent;
        UPDATE perdure.uploads SET is_stored = false, sweep_at = perdure.now() WHERE id = spent;
    END LOOP;
    RETURN done;
END $$;

ALTER TABLE perdure.dead_letters
    ADD outcome_unknown boolean NOT NULL DEFAULT false,
    ADD actor           text,  -- Who retried or discarded it. A sealed journal cannot say.
    ADD cause           text NOT NULL DEFAULT '';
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

CREATE INDEX children_of_tasks ON perdure.children (run, task);

-- The pending letters of a task's children, and of the runs that go on from those.
CREATE FUNCTION perdure.letters_of_children(run text, task text) RETURNS SETOF perdure.dead_letters
LANGUAGE sql STABLE AS $$
    SELECT letter.* FROM perdure.children request, perdure.with_its_retries(child) later, LATERAL (
        SELECT * FROM perdure.dead_letters WHERE run = later.uid OFFSET 0
    ) letter
    WHERE (request.run, request.task) = ($1, $2 COLLATE "default") AND status = 'PENDING'
$$;

-- The same, and the pending letters below each of those.
CREATE FUNCTION perdure.letters_below(run text, task text) RETURNS SETOF perdure.dead_letters
LANGUAGE plpgsql STABLE ROWS 1 AS $$
DECLARE
    letter perdure.dead_letters;
BEGIN
    FOR letter IN SELECT * FROM perdure.letters_of_children($1, $2) LOOP
        RETURN NEXT letter;
        RETURN QUERY SELECT * FROM perdure.letters_below(letter.run, letter.task);
    END LOOP;
END $$;

-- The latest letter of a task that has asked for this run, or for one that it goes on from.
CREATE FUNCTION perdure.letter_above(run text) RETURNS perdure.dead_letters LANGUAGE plpgsql STABLE AS $$
DECLARE
    letter perdure.dead_letters;
BEGIN
    WHILE letter.id IS NULL AND run IS NOT NULL LOOP
        SELECT found.* INTO letter FROM perdure.children request, LATERAL (
            SELECT * FROM perdure.dead_letters own WHERE (own.run, own.task) = (request.run, request.task) OFFSET 0
        ) found
        WHERE child = $1 ORDER BY number DESC LIMIT 1;
        run := (SELECT resumes FROM perdure.runs WHERE uid = $1);
    END LOOP;
    RETURN letter;
END $$;

-- An error's first line, without the numbers and IDs that differ from task to task. A status, an exit code or a host stays.
CREATE FUNCTION perdure.cause_of(run text, task text, error json) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce(
        (SELECT nullif(cause, '') FROM perdure.letters_of_children($1, $2) WHERE error->>'reason' = 'ChildFailed'
         ORDER BY number LIMIT 1),
        left(regexp_replace(
            left(split_part(error->>'message', E'\n', 1), 500),
            '(?<!answered |code |status |[\w-]|://[\w.:-]*)[\w-]*\d[\w-]*', '#', 'g'
        ), 200)
    );
END $$;

CREATE FUNCTION perdure.cause_id(cause text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT left(encode(sha256(convert_to(cause, 'UTF8')), 'hex'), 10)
$$;

UPDATE perdure.dead_letters letter
SET cause = perdure.cause_of(run, task, (SELECT data->'error' FROM perdure.events WHERE (run, seq) = (letter.run, letter.seq)));

CREATE FUNCTION perdure.stage_of(letter perdure.dead_letters) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN strpos(letter.task, '/undo') > 0 THEN 'undo'
        WHEN EXISTS (
            SELECT FROM perdure.events
            WHERE run = letter.run AND task IS NULL AND NOT starts_with(type, 'ITERATION') AND seq < letter.seq
              AND type = 'FINALLY_STARTED'
        ) THEN 'finally'
        ELSE 'steps'
    END
$$;

CREATE OR REPLACE VIEW perdure.dead_letter_views AS
SELECT letter.id, number, letter.namespace_uid, namespace, workflow, runs.name AS run, uid AS run_uid, task, status,
       letter.created_at,
       (SELECT name FROM perdure.runs WHERE uid = requeued_by) AS requeued_as,
       (SELECT attempt FROM perdure.tasks WHERE run = letter.run AND name = letter.task COLLATE "default") AS attempts,
       (SELECT data FROM perdure.events WHERE run = letter.run AND seq = letter.seq) AS data,
       outcome_unknown, actor, perdure.stage_of(letter.*) AS stage, perdure.cause_id(cause) AS cause,
       (perdure.letter_above(uid)).id AS above, phase AS run_phase
FROM perdure.dead_letters letter JOIN perdure.runs ON runs.uid = letter.run;

CREATE OR REPLACE VIEW perdure.scenario_views AS
SELECT id, namespace_uid, scenario AS name, seed, verdicts.phase, runs.name AS run, uid AS run_uid, workflow, checks,
       created_at, namespace, starts_with(namespace_uid, 'local/') AS is_local
FROM perdure.verdicts JOIN perdure.runs ON uid = run AND scenario IS NOT NULL;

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
       (SELECT progress FROM perdure.leases
        WHERE status = 'RUNNING' AND (leases.run, task, leases.attempt) = (tasks.run, tasks.name, tasks.attempt)) AS step_progress,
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

-- The events from which `core.recovery` may have something to tell about a task.
CREATE FUNCTION perdure.is_a_setback(type text, data json) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT type IN ('WORKER_LOST', 'TASK_LEASE_EXPIRED', 'FAULT_INJECTED')
        OR type IN ('SIDE_EFFECT_STARTED', 'TASK_FAILED') AND data::text ~ '"(inDoubt|outcomeUnknown)": ?true'
$$;
CREATE INDEX events_of_setbacks ON perdure.events (run, task) WHERE perdure.is_a_setback(type, data);

CREATE INDEX runs_by_tick ON perdure.runs (origin_key COLLATE "C") WHERE starts_with(origin_key, 'trigger/');

-- What runs are searched by. It is apart from `runs`, where each commit would write to its indexes again.
CREATE TABLE perdure.run_index (
    run           text PRIMARY KEY REFERENCES perdure.runs ON DELETE CASCADE,
    id            bigint NOT NULL,
    namespace_uid text NOT NULL,
    created_at    timestamptz NOT NULL,
    name          text NOT NULL,
    labels        jsonb NOT NULL,
    params        json NOT NULL,  -- Those that are small enough for a list.
    large_params  text[] NOT NULL,
    terms         text[] NOT NULL  -- Each thing that is true of the run, such as `label:team=billing`.
);

-- An event's data for the JSON operators, which refuse a \u0000.
CREATE FUNCTION perdure.readable(data json) RETURNS json LANGUAGE sql IMMUTABLE AS $$
    SELECT replace(replace(data::text, '\\', '\u005c'), '\u0000', '\ufffd')::json
$$;

-- In an array or an object, neither the spaces nor the order of the keys count.
CREATE FUNCTION perdure.param_term(name text, value text) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF value ~ '^[[{]' THEN
        BEGIN
            value := perdure.readable(value::json)::jsonb;
        EXCEPTION WHEN data_exception OR statement_too_complex THEN  -- It is text that only begins like JSON.
        END;
    END IF;
    RETURN 'param:' || left(encode(sha256(convert_to(name || '=' || value, 'UTF8')), 'base64'), 16);
END $$;

-- A GIN index returns its rows in no order, and all at once. So each key is for one block of IDs, and a search goes back
-- block by block until its page is full. A name is found by its trigrams. The namespace is in each key, since a key that
-- all runs have would be the slowest to read.
CREATE FUNCTION perdure.block_of(id bigint) RETURNS bigint LANGUAGE sql IMMUTABLE AS 'SELECT id >> 15';
CREATE FUNCTION perdure.search_keys(block bigint, namespace_uid text, name text, terms text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    prefix text := block || ' ' || right(namespace_uid, 6);
    keys text[];
    term text;
BEGIN
    FOR place IN 1..length(name) - 2 LOOP
        terms := terms || substr(name, place, 3);
    END LOOP;
    FOREACH term IN ARRAY terms LOOP
        keys := keys || (prefix || term);
    END LOOP;
    RETURN keys;
END $$;

CREATE FUNCTION perdure.matches(entry perdure.run_index, name text, terms text[], labels jsonpath) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT strpos(entry.name, $2) > 0 AND entry.terms @> $3 AND ($4 IS NULL OR entry.labels @@ $4)
$$;

CREATE FUNCTION perdure.index_run(run perdure.runs) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO perdure.run_index
    SELECT $1.uid, $1.id, $1.namespace_uid, $1.created_at, $1.name, coalesce(labels, '{}'), coalesce(small, '{}'),
           coalesce(large, '{}'),
           ARRAY['workflow:' || coalesce($1.workflow, '')] || of_params || ARRAY(
               SELECT unnest(ARRAY['label:' || key, 'label:' || key || '=' || value]) FROM jsonb_each_text(labels)
           )
    FROM json_to_record((SELECT perdure.readable(data) FROM perdure.events WHERE events.run = $1.uid AND seq = 1))
         created (params json, labels jsonb),
    LATERAL (
        SELECT json_object_agg(key, value) FILTER (WHERE is_small) AS small, array_agg(key) FILTER (WHERE NOT is_small) AS large,
               array_agg(perdure.param_term(key, value #>> '{}'))
               || array_agg(perdure.param_term(key, left(value::text, -2))) FILTER (WHERE value::text LIKE '%.0') AS of_params
        FROM json_each(params), LATERAL (SELECT octet_length(value::text) <= 500 AND strpos(value::text, '\ufffd') = 0) size (is_small)
    ) each;
END $$;

-- Whether the run has failed for a reason that no dead letter, no `fail` step and no parent or Scenario accounts for.
CREATE FUNCTION perdure.is_unaccounted_for(run perdure.runs) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT $1.phase = 'FAILED' AND $1.parent IS NULL AND $1.scenario IS NULL
       AND $1.error !~ '^(in finally, )?task "[^"]*" failed' AND NOT EXISTS (
           SELECT FROM perdure.tasks
           WHERE tasks.run = $1.uid AND status = 'DEAD' AND starts_with($1.error, tasks.error) AND attempt = 0
             AND progress IS NULL
       )
$$;

CREATE FUNCTION perdure.set_attention(run text, is_needed boolean) RETURNS void LANGUAGE sql AS $$
    UPDATE perdure.run_index SET terms = CASE WHEN $2 THEN terms || 'attention'::text ELSE array_remove(terms, 'attention') END
    WHERE run_index.run = $1 AND ('attention' = ANY(terms)) <> $2
$$;

-- Most runs succeed, so only a bad ending is worth a term.
CREATE FUNCTION perdure.index_ending(run perdure.runs, may_need_attention boolean) RETURNS void LANGUAGE sql AS $$
    UPDATE perdure.run_index
    SET terms = terms || ARRAY['phase:' || $1.phase, concat('phase:', $1.phase, ' workflow:', $1.workflow)]
                || CASE WHEN $2 AND perdure.is_unaccounted_for($1) THEN ARRAY['attention'] END
    WHERE run_index.run = $1.uid AND $1.phase IN ('FAILED', 'CANCELLED')
$$;

SELECT perdure.index_run(runs.*) FROM perdure.runs;
SELECT perdure.index_ending(runs.*, finished_at > perdure.now() - interval '7 days' AND NOT EXISTS (
    SELECT FROM perdure.runs later WHERE later.resumes = runs.uid
)) FROM perdure.runs WHERE phase IN ('FAILED', 'CANCELLED');

CREATE INDEX run_index_by_time ON perdure.run_index (namespace_uid, created_at) INCLUDE (id);
-- Each probe would read the whole list of pending entries.
CREATE INDEX run_index_by_key ON perdure.run_index
    USING gin ((perdure.search_keys(perdure.block_of(id), namespace_uid, name, terms) COLLATE "C")) WITH (fastupdate = off);

-- Triggers, so that the runs of a replica of the release before are indexed too.
CREATE FUNCTION perdure.keep_the_index() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        PERFORM perdure.index_ending(NEW, true);
    ELSE
        PERFORM perdure.index_run(NEW);
        PERFORM perdure.set_attention(NEW.resumes, false) WHERE NEW.resumes IS NOT NULL;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER index_a_new_run AFTER INSERT ON perdure.runs FOR EACH ROW EXECUTE FUNCTION perdure.keep_the_index();
CREATE TRIGGER index_a_bad_ending AFTER UPDATE OF phase ON perdure.runs FOR EACH ROW
    WHEN (NEW.phase <> OLD.phase AND NEW.phase IN ('FAILED', 'CANCELLED')) EXECUTE FUNCTION perdure.keep_the_index();

-- A statement that the release before has prepared fails from now on if its `*` has gained a column. That release
-- prepares it afresh once it has had to connect again.
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE (datname, usename) = (current_database(), current_user) AND starts_with(application_name, 'perdure ')
  AND pid <> pg_backend_pid();

-- A run that is set aside never ends. With no object to delete, it is over once someone has dismissed it.
CREATE OR REPLACE FUNCTION perdure.is_open(run text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
            SELECT FROM perdure.runs WHERE uid = $1 AND finished_at IS NULL AND (
                has_object OR driver IS NOT NULL
                OR (SELECT 'attention' = ANY(terms) FROM perdure.run_index entry WHERE entry.run = $1)
            )
        )
        OR EXISTS (SELECT FROM perdure.dead_letters letter WHERE letter.run = $1 AND status = 'PENDING')
        OR coalesce((SELECT bool_or(perdure.is_open(uid)) FROM perdure.runs WHERE resumes = $1), false);
END $$;
