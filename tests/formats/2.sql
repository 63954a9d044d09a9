SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA perdure;
CREATE FUNCTION perdure.block_of(id bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    AS $$SELECT id >> 15$$;
CREATE FUNCTION perdure.cause_id(cause text) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT left(encode(sha256(convert_to(cause, 'UTF8')), 'hex'), 10)
$$;
CREATE FUNCTION perdure.cause_of(run text, task text, error json) RETURNS text
    LANGUAGE plpgsql
    AS $_$
BEGIN
    RETURN coalesce(
        (SELECT nullif(cause, '') FROM perdure.letters_of_children($1, $2) WHERE error->>'reason' = 'ChildFailed'
         ORDER BY number LIMIT 1),
        left(regexp_replace(
            left(split_part(error->>'message', E'\n', 1), 500),
            '(?<!answered |code |status |[\w-]|://[\w.:-]*)[\w-]*\d[\w-]*', '#', 'g'
        ), 200)
    );
END $_$;
CREATE FUNCTION perdure.check_append() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    fault text := (
        SELECT coalesce('the journal is sealed by ' || previous, format('event %s would leave a gap in the journal', seq))
        FROM (
            SELECT seq, (SELECT type FROM perdure.events WHERE run = appended.run AND seq = appended.seq - 1) AS previous
            FROM appended WHERE seq > 1 OFFSET 0
        ) each
        WHERE previous IS NULL OR previous IN ('RUN_SUCCEEDED', 'RUN_FAILED', 'RUN_CANCELLED') LIMIT 1
    );
BEGIN
    IF fault IS NOT NULL THEN
        RAISE check_violation USING MESSAGE = fault;
    END IF;
    RETURN NULL;
END $$;
CREATE FUNCTION perdure.collect_files(most integer) RETURNS integer
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION perdure.has_an_open_ancestor(run text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $_$
BEGIN
    RETURN coalesce((
        SELECT bool_or(perdure.is_open(wish.run) OR perdure.has_an_open_ancestor(wish.run))
        FROM perdure.children wish WHERE child = $1
    ), false);
END $_$;
CREATE FUNCTION perdure.has_an_open_descendant(run text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $_$
BEGIN
    RETURN coalesce((
        SELECT bool_or(NOT is_settled OR perdure.is_open(child) OR perdure.has_an_open_descendant(child))
        FROM perdure.children wish WHERE wish.run = $1
    ), false);
END $_$;
CREATE FUNCTION perdure.hold_files(holder text, of_tenant text, digests text[]) RETURNS SETOF text
    LANGUAGE sql
    AS $$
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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE perdure.runs (
    uid text NOT NULL,
    namespace text NOT NULL,
    name text NOT NULL,
    workflow text,
    format integer NOT NULL,
    created_at timestamp with time zone NOT NULL,
    scenario text,
    parent text,
    concurrency jsonb,
    is_held boolean NOT NULL,
    tool_runs text[] DEFAULT '{}'::text[] NOT NULL,
    seq bigint NOT NULL,
    phase text NOT NULL,
    counts jsonb NOT NULL,
    ending text,
    interrupted boolean NOT NULL,
    is_in_finally boolean NOT NULL,
    is_deleted boolean NOT NULL,
    error text,
    deadline timestamp with time zone,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    id bigint NOT NULL,
    namespace_uid text NOT NULL,
    driver text,
    origin json,
    origin_key text,
    resumes text,
    workspace text,
    had_a_workspace boolean DEFAULT false NOT NULL,
    is_disposable boolean NOT NULL,
    keep_run interval NOT NULL,
    keep_journal interval NOT NULL,
    wake_at timestamp with time zone,
    revision bigint DEFAULT 1 NOT NULL,
    published bigint DEFAULT 0 NOT NULL,
    is_undoing boolean DEFAULT false NOT NULL,
    is_paused boolean DEFAULT false NOT NULL,
    is_paused_in_spec boolean DEFAULT false NOT NULL,
    published_at timestamp with time zone,
    skipped double precision DEFAULT 0 NOT NULL,
    has_files boolean DEFAULT false NOT NULL,
    keep_files interval DEFAULT '-00:00:01'::interval NOT NULL,
    has_object boolean DEFAULT true NOT NULL,
    is_collected boolean DEFAULT false NOT NULL,
    CONSTRAINT runs_check CHECK (((finished_at IS NOT NULL) = (phase = ANY (ARRAY['SUCCEEDED'::text, 'FAILED'::text, 'CANCELLED'::text])))),
    CONSTRAINT runs_seq_check CHECK ((seq >= 1))
);
CREATE FUNCTION perdure.index_ending(run perdure.runs, may_need_attention boolean) RETURNS void
    LANGUAGE sql
    AS $_$
    UPDATE perdure.run_index
    SET terms = terms || ARRAY['phase:' || $1.phase, concat('phase:', $1.phase, ' workflow:', $1.workflow)]
                || CASE WHEN $2 AND perdure.is_unaccounted_for($1) THEN ARRAY['attention'] END
    WHERE run_index.run = $1.uid AND $1.phase IN ('FAILED', 'CANCELLED')
$_$;
CREATE FUNCTION perdure.index_run(run perdure.runs) RETURNS void
    LANGUAGE plpgsql
    AS $_$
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
END $_$;
CREATE FUNCTION perdure.is_a_setback(type text, data json) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT type IN ('WORKER_LOST', 'TASK_LEASE_EXPIRED', 'FAULT_INJECTED')
        OR type IN ('SIDE_EFFECT_STARTED', 'TASK_FAILED') AND data::text ~ '"(inDoubt|outcomeUnknown)": ?true'
$$;
CREATE FUNCTION perdure.is_live(lease text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    SELECT EXISTS (SELECT FROM perdure.leases WHERE token = $1 AND ended_by IS NULL AND lost_because IS NULL)
$_$;
CREATE FUNCTION perdure.is_needed(run text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT perdure.is_open(run) OR perdure.has_an_open_ancestor(run) OR perdure.has_an_open_descendant(run)
$$;
CREATE FUNCTION perdure.is_open(run text) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $_$
BEGIN
    RETURN EXISTS (
            SELECT FROM perdure.runs WHERE uid = $1 AND finished_at IS NULL AND (
                has_object OR driver IS NOT NULL
                OR (SELECT 'attention' = ANY(terms) FROM perdure.run_index entry WHERE entry.run = $1)
            )
        )
        OR EXISTS (SELECT FROM perdure.dead_letters letter WHERE letter.run = $1 AND status = 'PENDING')
        OR coalesce((SELECT bool_or(perdure.is_open(uid)) FROM perdure.runs WHERE resumes = $1), false);
END $_$;
CREATE FUNCTION perdure.is_unaccounted_for(run perdure.runs) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    SELECT $1.phase = 'FAILED' AND $1.parent IS NULL AND $1.scenario IS NULL
       AND $1.error !~ '^(in finally, )?task "[^"]*" failed' AND NOT EXISTS (
           SELECT FROM perdure.tasks
           WHERE tasks.run = $1.uid AND status = 'DEAD' AND starts_with($1.error, tasks.error) AND attempt = 0
             AND progress IS NULL
       )
$_$;
CREATE FUNCTION perdure.keep_the_index() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        PERFORM perdure.index_ending(NEW, true);
    ELSE
        PERFORM perdure.index_run(NEW);
        PERFORM perdure.set_attention(NEW.resumes, false) WHERE NEW.resumes IS NOT NULL;
    END IF;
    RETURN NULL;
END $$;
CREATE TABLE perdure.dead_letters (
    id text NOT NULL,
    number bigint NOT NULL,
    run text NOT NULL,
    task text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    namespace_uid text NOT NULL,
    status text DEFAULT 'PENDING'::text NOT NULL,
    requeued_by text,
    created_at timestamp with time zone NOT NULL,
    outcome_unknown boolean DEFAULT false NOT NULL,
    actor text,
    cause text DEFAULT ''::text NOT NULL,
    CONSTRAINT dead_letters_check CHECK (((requeued_by IS NOT NULL) = (status = 'REQUEUED'::text))),
    CONSTRAINT dead_letters_status_check CHECK ((status = ANY (ARRAY['PENDING'::text, 'REQUEUED'::text, 'DISCARDED'::text])))
);
CREATE FUNCTION perdure.letter_above(run text) RETURNS perdure.dead_letters
    LANGUAGE plpgsql STABLE
    AS $_$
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
END $_$;
CREATE FUNCTION perdure.letters_below(run text, task text) RETURNS SETOF perdure.dead_letters
    LANGUAGE plpgsql STABLE ROWS 1
    AS $_$
DECLARE
    letter perdure.dead_letters;
BEGIN
    FOR letter IN SELECT * FROM perdure.letters_of_children($1, $2) LOOP
        RETURN NEXT letter;
        RETURN QUERY SELECT * FROM perdure.letters_below(letter.run, letter.task);
    END LOOP;
END $_$;
CREATE FUNCTION perdure.letters_of_children(run text, task text) RETURNS SETOF perdure.dead_letters
    LANGUAGE sql STABLE
    AS $_$
    SELECT letter.* FROM perdure.children request, perdure.with_its_retries(child) later, LATERAL (
        SELECT * FROM perdure.dead_letters WHERE run = later.uid OFFSET 0
    ) letter
    WHERE (request.run, request.task) = ($1, $2 COLLATE "default") AND status = 'PENDING'
$_$;
CREATE FUNCTION perdure.lifetime(own interval, otherwise interval) RETURNS interval
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE WHEN own < '0' THEN otherwise ELSE own END
$$;
CREATE TABLE perdure.drivers (
    name text NOT NULL,
    heartbeat interval NOT NULL,
    listened interval DEFAULT '00:00:00'::interval NOT NULL,
    ticked_at timestamp with time zone NOT NULL,
    leader text,
    led_until timestamp with time zone,
    epoch text DEFAULT ''::text NOT NULL,
    progress bigint DEFAULT 0 NOT NULL
);
CREATE FUNCTION perdure.listened(driver perdure.drivers) RETURNS interval
    LANGUAGE sql STABLE
    AS $$
    SELECT driver.listened + greatest('0', least(perdure.now() - driver.ticked_at, driver.heartbeat / 2))
$$;
CREATE TABLE perdure.run_index (
    run text NOT NULL,
    id bigint NOT NULL,
    namespace_uid text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    name text NOT NULL,
    labels jsonb NOT NULL,
    params json NOT NULL,
    large_params text[] NOT NULL,
    terms text[] NOT NULL
);
CREATE FUNCTION perdure.matches(entry perdure.run_index, name text, terms text[], labels jsonpath) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $_$
    SELECT strpos(entry.name, $2) > 0 AND entry.terms @> $3 AND ($4 IS NULL OR entry.labels @@ $4)
$_$;
CREATE FUNCTION perdure.must_stop(run perdure.runs, task text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $_$
    SELECT $1.interrupted AND ($1.is_undoing OR $1.is_deleted OR $2 NOT LIKE '%/undo')
        OR EXISTS (SELECT FROM perdure.tasks WHERE (tasks.run, name) = ($1.uid, $2) AND is_interrupted)
$_$;
CREATE FUNCTION perdure.now() RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$SELECT statement_timestamp()$$;
CREATE FUNCTION perdure.param_term(name text, value text) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    IF value ~ '^[[{]' THEN
        BEGIN
            value := perdure.readable(value::json)::jsonb;
        EXCEPTION WHEN data_exception OR statement_too_complex THEN  -- It is text that only begins like JSON.
        END;
    END IF;
    RETURN 'param:' || left(encode(sha256(convert_to(name || '=' || value, 'UTF8')), 'base64'), 16);
END $$;
CREATE FUNCTION perdure.publish_file(of_upload text, digest text, bytes bigint, unusable text, keep interval) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION perdure.queue_a_launch() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    SELECT driver, namespace INTO NEW.driver, NEW.namespace FROM perdure.runs WHERE uid = NEW.run;
    RETURN NEW;
END $$;
CREATE FUNCTION perdure.readable(data json) RETURNS json
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT replace(replace(data::text, '\\', '\u005c'), '\u0000', '\ufffd')::json
$$;
CREATE FUNCTION perdure.refuse_change() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP = 'UPDATE' OR EXISTS (SELECT FROM perdure.runs WHERE uid = OLD.run) THEN
        RAISE check_violation USING MESSAGE = 'the journal is append-only: an event goes only with its whole run';
    END IF;
    RETURN OLD;
END $$;
CREATE FUNCTION perdure.reserve_room(of_upload text, of_namespace text, size bigint, total bigint, share bigint) RETURNS text
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION perdure.search_keys(block bigint, namespace_uid text, name text, terms text[]) RETURNS text[]
    LANGUAGE plpgsql IMMUTABLE
    AS $$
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
CREATE FUNCTION perdure.set_attention(run text, is_needed boolean) RETURNS void
    LANGUAGE sql
    AS $_$
    UPDATE perdure.run_index SET terms = CASE WHEN $2 THEN terms || 'attention'::text ELSE array_remove(terms, 'attention') END
    WHERE run_index.run = $1 AND ('attention' = ANY(terms)) <> $2
$_$;
CREATE FUNCTION perdure.slot_wait(run text, task text) RETURNS json
    LANGUAGE sql STABLE
    AS $_$
    SELECT json_build_object('key', concurrency->>'key', 'limit', concurrency['limit'], 'local_holder', (
        SELECT name FROM perdure.tickets other JOIN perdure.runs ON uid = other.run
        WHERE other.queue = own.queue AND slot IS NOT NULL AND starts_with(driver, 'local/') ORDER BY slot LIMIT 1
    ))
    FROM perdure.tickets own WHERE (own.run, own.task) = ($1, $2) AND slot IS NULL
$_$;
CREATE FUNCTION perdure.stage_of(letter perdure.dead_letters) RETURNS text
    LANGUAGE sql STABLE
    AS $$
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
CREATE TABLE perdure.turns (
    tenant text NOT NULL,
    key text NOT NULL,
    run text NOT NULL,
    task text NOT NULL,
    launch integer NOT NULL,
    rate jsonb NOT NULL,
    counts_until timestamp with time zone
);
CREATE FUNCTION perdure.take_turns(of_tenant text, of_key text, of_driver text, newest_format integer, most integer) RETURNS SETOF perdure.turns
    LANGUAGE plpgsql
    AS $$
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
CREATE TABLE perdure.tasks (
    run text NOT NULL,
    name text NOT NULL,
    "position" integer NOT NULL,
    scope text NOT NULL,
    status text NOT NULL,
    attempt integer NOT NULL,
    failures integer NOT NULL,
    losses integer NOT NULL,
    launch integer NOT NULL,
    pool text,
    concurrency jsonb,
    is_held boolean NOT NULL,
    cache_key text,
    worker text,
    error text,
    source text,
    payload_seq bigint,
    output_seq bigint,
    ready_at timestamp with time zone,
    started_at timestamp with time zone,
    finished_at timestamp with time zone,
    due_at timestamp with time zone,
    silent_since timestamp with time zone,
    signal text,
    child text,
    has_dismissed_its_child boolean NOT NULL,
    progress jsonb,
    tenant text NOT NULL,
    is_in_doubt boolean DEFAULT false NOT NULL,
    parked_effects integer DEFAULT 0 NOT NULL,
    failure_seq bigint,
    actor text,
    is_interrupted boolean DEFAULT false NOT NULL,
    rate jsonb,
    files jsonb,
    bounds jsonb,
    resources jsonb,
    give_up_at timestamp with time zone,
    is_throttled boolean DEFAULT false NOT NULL,
    CONSTRAINT tasks_check CHECK (((output_seq IS NOT NULL) = (status = 'SUCCEEDED'::text)))
);
CREATE FUNCTION perdure.task_of(run text, tenant text) RETURNS perdure.tasks
    LANGUAGE sql STABLE
    AS $$
    SELECT json_populate_record(
        NULL::perdure.tasks,
        json_build_object(
            'run', run, 'tenant', tenant, 'is_in_doubt', false, 'parked_effects', 0, 'is_throttled', false,
            'is_interrupted', false
        )
    )
$$;
CREATE FUNCTION perdure.want_of_a_slot(run text, task text) RETURNS text
    LANGUAGE sql STABLE
    AS $_$
    SELECT format('waits for a slot of "%s", whose limit is %s', concurrency->>'key', concurrency['limit']) || coalesce((
        -- Only on a laptop, where it may have been interrupted. In a Run's status, the name would go out of date.
        SELECT format('. Run "%s" has one: if that was interrupted, continue or cancel it', name) FROM perdure.tickets other JOIN perdure.runs ON uid = other.run
        WHERE other.queue = own.queue AND slot IS NOT NULL AND starts_with(driver, 'local/') ORDER BY slot LIMIT 1
    ), '')
    FROM perdure.tickets own WHERE (own.run, own.task) = ($1, $2) AND slot IS NULL
$_$;
CREATE FUNCTION perdure.with_its_retries(first text) RETURNS SETOF perdure.runs
    LANGUAGE sql STABLE
    AS $$
    WITH RECURSIVE found AS (
        SELECT * FROM perdure.runs WHERE uid = first
        UNION ALL
        SELECT later.* FROM found, LATERAL (SELECT * FROM perdure.runs WHERE resumes = found.uid OFFSET 0) later
    )
    SELECT * FROM found
$$;
CREATE TABLE perdure.children (
    run text NOT NULL,
    name text NOT NULL,
    task text NOT NULL,
    seq bigint NOT NULL,
    child text,
    refusal text,
    is_settled boolean DEFAULT false NOT NULL,
    not_before timestamp with time zone,
    holdup text,
    is_watched boolean DEFAULT true NOT NULL,
    CONSTRAINT children_check CHECK (((child IS NULL) OR (refusal IS NULL)))
);
CREATE TABLE perdure.events (
    run text NOT NULL,
    seq bigint NOT NULL,
    "time" timestamp with time zone NOT NULL,
    type text NOT NULL,
    task text,
    attempt integer,
    data json NOT NULL,
    CONSTRAINT events_seq_check CHECK ((seq >= 1))
)
PARTITION BY HASH (run);
CREATE VIEW perdure.dead_letter_views AS
 SELECT letter.id,
    letter.number,
    letter.namespace_uid,
    runs.namespace,
    runs.workflow,
    runs.name AS run,
    runs.uid AS run_uid,
    letter.task,
    letter.status,
    letter.created_at,
    ( SELECT runs_1.name
           FROM perdure.runs runs_1
          WHERE (runs_1.uid = letter.requeued_by)) AS requeued_as,
    ( SELECT tasks.attempt
           FROM perdure.tasks
          WHERE ((tasks.run = letter.run) AND (tasks.name = (letter.task COLLATE "default")))) AS attempts,
    ( SELECT events.data
           FROM perdure.events
          WHERE ((events.run = letter.run) AND (events.seq = letter.seq))) AS data,
    letter.outcome_unknown,
    letter.actor,
    perdure.stage_of(letter.*) AS stage,
    perdure.cause_id(letter.cause) AS cause,
    (perdure.letter_above(runs.uid)).id AS above,
    runs.phase AS run_phase
   FROM (perdure.dead_letters letter
     JOIN perdure.runs ON ((runs.uid = letter.run)));
ALTER TABLE perdure.dead_letters ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME perdure.dead_letters_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE perdure.effects (
    run text NOT NULL,
    task text NOT NULL,
    key text NOT NULL,
    call text NOT NULL,
    source text,
    result_seq bigint,
    on_doubt text,
    CONSTRAINT effects_on_doubt_check CHECK ((on_doubt = ANY (ARRAY['repeat'::text, 'park'::text])))
);
CREATE TABLE perdure.events_0 (
    run text CONSTRAINT events_run_not_null NOT NULL,
    seq bigint CONSTRAINT events_seq_not_null NOT NULL,
    "time" timestamp with time zone CONSTRAINT events_time_not_null NOT NULL,
    type text CONSTRAINT events_type_not_null NOT NULL,
    task text,
    attempt integer,
    data json CONSTRAINT events_data_not_null NOT NULL,
    CONSTRAINT events_seq_check CHECK ((seq >= 1))
);
CREATE TABLE perdure.events_1 (
    run text CONSTRAINT events_run_not_null NOT NULL,
    seq bigint CONSTRAINT events_seq_not_null NOT NULL,
    "time" timestamp with time zone CONSTRAINT events_time_not_null NOT NULL,
    type text CONSTRAINT events_type_not_null NOT NULL,
    task text,
    attempt integer,
    data json CONSTRAINT events_data_not_null NOT NULL,
    CONSTRAINT events_seq_check CHECK ((seq >= 1))
);
CREATE TABLE perdure.events_2 (
    run text CONSTRAINT events_run_not_null NOT NULL,
    seq bigint CONSTRAINT events_seq_not_null NOT NULL,
    "time" timestamp with time zone CONSTRAINT events_time_not_null NOT NULL,
    type text CONSTRAINT events_type_not_null NOT NULL,
    task text,
    attempt integer,
    data json CONSTRAINT events_data_not_null NOT NULL,
    CONSTRAINT events_seq_check CHECK ((seq >= 1))
);
CREATE TABLE perdure.events_3 (
    run text CONSTRAINT events_run_not_null NOT NULL,
    seq bigint CONSTRAINT events_seq_not_null NOT NULL,
    "time" timestamp with time zone CONSTRAINT events_time_not_null NOT NULL,
    type text CONSTRAINT events_type_not_null NOT NULL,
    task text,
    attempt integer,
    data json CONSTRAINT events_data_not_null NOT NULL,
    CONSTRAINT events_seq_check CHECK ((seq >= 1))
);
CREATE TABLE perdure.events_4 (
    run text CONSTRAINT events_run_not_null NOT NULL,
    seq bigint CONSTRAINT events_seq_not_null NOT NULL,
    "time" timestamp with time zone CONSTRAINT events_time_not_null NOT NULL,
    type text CONSTRAINT events_type_not_null NOT NULL,
    task text,
    attempt integer,
    data json CONSTRAINT events_data_not_null NOT NULL,
    CONSTRAINT events_seq_check CHECK ((seq >= 1))
);
CREATE TABLE perdure.events_5 (
    run text CONSTRAINT events_run_not_null NOT NULL,
    seq bigint CONSTRAINT events_seq_not_null NOT NULL,
    "time" timestamp with time zone CONSTRAINT events_time_not_null NOT NULL,
    type text CONSTRAINT events_type_not_null NOT NULL,
    task text,
    attempt integer,
    data json CONSTRAINT events_data_not_null NOT NULL,
    CONSTRAINT events_seq_check CHECK ((seq >= 1))
);
CREATE TABLE perdure.events_6 (
    run text CONSTRAINT events_run_not_null NOT NULL,
    seq bigint CONSTRAINT events_seq_not_null NOT NULL,
    "time" timestamp with time zone CONSTRAINT events_time_not_null NOT NULL,
    type text CONSTRAINT events_type_not_null NOT NULL,
    task text,
    attempt integer,
    data json CONSTRAINT events_data_not_null NOT NULL,
    CONSTRAINT events_seq_check CHECK ((seq >= 1))
);
CREATE TABLE perdure.events_7 (
    run text CONSTRAINT events_run_not_null NOT NULL,
    seq bigint CONSTRAINT events_seq_not_null NOT NULL,
    "time" timestamp with time zone CONSTRAINT events_time_not_null NOT NULL,
    type text CONSTRAINT events_type_not_null NOT NULL,
    task text,
    attempt integer,
    data json CONSTRAINT events_data_not_null NOT NULL,
    CONSTRAINT events_seq_check CHECK ((seq >= 1))
);
CREATE TABLE perdure.file_holds (
    id bigint NOT NULL,
    tenant text NOT NULL,
    sha256 text NOT NULL,
    run text,
    lease text,
    until timestamp with time zone
);
ALTER TABLE perdure.file_holds ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME perdure.file_holds_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE perdure.file_parts (
    upload text NOT NULL,
    number integer NOT NULL,
    content bytea NOT NULL
);
ALTER TABLE ONLY perdure.file_parts ALTER COLUMN content SET STORAGE EXTERNAL;
CREATE TABLE perdure.file_usage (
    tenant text NOT NULL,
    namespace text NOT NULL,
    bytes bigint NOT NULL
);
CREATE TABLE perdure.files (
    tenant text NOT NULL,
    sha256 text NOT NULL,
    size bigint NOT NULL,
    upload text NOT NULL,
    is_corrupt boolean DEFAULT false NOT NULL
);
CREATE TABLE perdure.iterations (
    run text NOT NULL,
    name text NOT NULL,
    loop text NOT NULL,
    index integer NOT NULL,
    status text NOT NULL,
    error text,
    output_seq bigint,
    output_of text,
    source text
);
CREATE TABLE perdure.landings (
    run text NOT NULL,
    seq bigint NOT NULL,
    requested_at timestamp with time zone NOT NULL,
    landed_at timestamp with time zone,
    released_at timestamp with time zone,
    error text
);
CREATE TABLE perdure.launches (
    name text NOT NULL,
    run text NOT NULL,
    task text NOT NULL,
    is_created boolean DEFAULT false NOT NULL,
    not_before timestamp with time zone NOT NULL,
    waiting_for text,
    id bigint NOT NULL,
    driver text,
    namespace text,
    is_ready boolean DEFAULT true NOT NULL,
    is_ahead boolean DEFAULT false NOT NULL
);
ALTER TABLE perdure.launches ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME perdure.launches_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE perdure.leases (
    token text NOT NULL,
    run text NOT NULL,
    task text NOT NULL,
    attempt integer NOT NULL,
    worker text NOT NULL,
    request text NOT NULL,
    last_heartbeat timestamp with time zone NOT NULL,
    heard interval NOT NULL,
    lost_because text,
    ended_by text,
    late_report json,
    progress jsonb
);
CREATE TABLE perdure.logs (
    id bigint NOT NULL,
    run text NOT NULL,
    task text NOT NULL,
    attempt integer NOT NULL,
    "position" bigint NOT NULL,
    content bytea NOT NULL
)
PARTITION BY HASH (run);
CREATE TABLE perdure.logs_0 (
    id bigint CONSTRAINT logs_id_not_null NOT NULL,
    run text CONSTRAINT logs_run_not_null NOT NULL,
    task text CONSTRAINT logs_task_not_null NOT NULL,
    attempt integer CONSTRAINT logs_attempt_not_null NOT NULL,
    "position" bigint CONSTRAINT logs_position_not_null NOT NULL,
    content bytea CONSTRAINT logs_content_not_null NOT NULL
);
CREATE TABLE perdure.logs_1 (
    id bigint CONSTRAINT logs_id_not_null NOT NULL,
    run text CONSTRAINT logs_run_not_null NOT NULL,
    task text CONSTRAINT logs_task_not_null NOT NULL,
    attempt integer CONSTRAINT logs_attempt_not_null NOT NULL,
    "position" bigint CONSTRAINT logs_position_not_null NOT NULL,
    content bytea CONSTRAINT logs_content_not_null NOT NULL
);
CREATE TABLE perdure.logs_2 (
    id bigint CONSTRAINT logs_id_not_null NOT NULL,
    run text CONSTRAINT logs_run_not_null NOT NULL,
    task text CONSTRAINT logs_task_not_null NOT NULL,
    attempt integer CONSTRAINT logs_attempt_not_null NOT NULL,
    "position" bigint CONSTRAINT logs_position_not_null NOT NULL,
    content bytea CONSTRAINT logs_content_not_null NOT NULL
);
CREATE TABLE perdure.logs_3 (
    id bigint CONSTRAINT logs_id_not_null NOT NULL,
    run text CONSTRAINT logs_run_not_null NOT NULL,
    task text CONSTRAINT logs_task_not_null NOT NULL,
    attempt integer CONSTRAINT logs_attempt_not_null NOT NULL,
    "position" bigint CONSTRAINT logs_position_not_null NOT NULL,
    content bytea CONSTRAINT logs_content_not_null NOT NULL
);
CREATE TABLE perdure.logs_4 (
    id bigint CONSTRAINT logs_id_not_null NOT NULL,
    run text CONSTRAINT logs_run_not_null NOT NULL,
    task text CONSTRAINT logs_task_not_null NOT NULL,
    attempt integer CONSTRAINT logs_attempt_not_null NOT NULL,
    "position" bigint CONSTRAINT logs_position_not_null NOT NULL,
    content bytea CONSTRAINT logs_content_not_null NOT NULL
);
CREATE TABLE perdure.logs_5 (
    id bigint CONSTRAINT logs_id_not_null NOT NULL,
    run text CONSTRAINT logs_run_not_null NOT NULL,
    task text CONSTRAINT logs_task_not_null NOT NULL,
    attempt integer CONSTRAINT logs_attempt_not_null NOT NULL,
    "position" bigint CONSTRAINT logs_position_not_null NOT NULL,
    content bytea CONSTRAINT logs_content_not_null NOT NULL
);
CREATE TABLE perdure.logs_6 (
    id bigint CONSTRAINT logs_id_not_null NOT NULL,
    run text CONSTRAINT logs_run_not_null NOT NULL,
    task text CONSTRAINT logs_task_not_null NOT NULL,
    attempt integer CONSTRAINT logs_attempt_not_null NOT NULL,
    "position" bigint CONSTRAINT logs_position_not_null NOT NULL,
    content bytea CONSTRAINT logs_content_not_null NOT NULL
);
CREATE TABLE perdure.logs_7 (
    id bigint CONSTRAINT logs_id_not_null NOT NULL,
    run text CONSTRAINT logs_run_not_null NOT NULL,
    task text CONSTRAINT logs_task_not_null NOT NULL,
    attempt integer CONSTRAINT logs_attempt_not_null NOT NULL,
    "position" bigint CONSTRAINT logs_position_not_null NOT NULL,
    content bytea CONSTRAINT logs_content_not_null NOT NULL
);
ALTER TABLE perdure.logs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME perdure.logs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE perdure.migrations (
    name text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE perdure.pools (
    namespace text NOT NULL,
    namespace_uid text NOT NULL,
    name text NOT NULL,
    holdup text
);
CREATE VIEW perdure.task_facts AS
 SELECT run,
    name,
    "position",
    scope,
    status,
    attempt,
    failures,
    losses,
    launch,
    pool,
    concurrency,
    is_held,
    cache_key,
    worker,
    error,
    source,
    payload_seq,
    output_seq,
    ready_at,
    started_at,
    finished_at,
    due_at,
    silent_since,
    signal,
    child,
    has_dismissed_its_child,
    progress,
    tenant,
    is_in_doubt,
    parked_effects,
    failure_seq,
    actor,
    is_interrupted,
    rate,
    files,
    bounds,
    resources,
    give_up_at,
    is_throttled,
    attempt AS attempts,
    ((source IS NOT NULL) AND (finished_at IS NOT NULL) AND (status <> 'CANCELLED'::text)) AS inherited,
    COALESCE(( SELECT json_build_object('launch', launches.waiting_for) AS json_build_object
           FROM perdure.launches
          WHERE ((launches.run = tasks.run) AND (launches.task = tasks.name) AND (launches.waiting_for IS NOT NULL))), ( SELECT json_build_object('slot', slot.slot) AS json_build_object
           FROM perdure.slot_wait(tasks.run, tasks.name) slot(slot)
          WHERE (tasks.is_held AND (slot.slot IS NOT NULL))),
        CASE
            WHEN (is_throttled AND (status = 'READY'::text)) THEN json_build_object('rate', rate)
            ELSE NULL::json
        END, ( SELECT json_build_object('pool', tasks.pool, 'pool_problem', pools.holdup) AS json_build_object
           FROM (( SELECT) own
             LEFT JOIN perdure.pools ON (((pools.namespace_uid = tasks.tenant) AND (pools.name = tasks.pool))))
          WHERE ((tasks.status = 'READY'::text) AND (tasks.pool IS NOT NULL) AND (NOT starts_with(tasks.tenant, 'local/'::text)) AND ((pools.name IS NULL) OR (pools.holdup IS NOT NULL))))) AS holdup,
    ( SELECT json_build_object('holdup',
                CASE
                    WHEN (request.child IS NULL) THEN request.holdup
                    ELSE NULL::text
                END, 'is_lost', (EXISTS ( SELECT
                   FROM perdure.runs
                  WHERE ((runs.uid = request.child) AND (runs.driver IS NULL))))) AS json_build_object
           FROM perdure.children request
          WHERE ((tasks.status = 'WAITING'::text) AND ((request.run = tasks.run) AND (request.name = tasks.child)))) AS child_facts,
    ((status = 'SUCCEEDED'::text) AND (attempt = 0) AND (source IS NULL) AND (EXISTS ( SELECT
           FROM perdure.events
          WHERE ((events.run = tasks.run) AND (events.seq = tasks.output_seq) AND (events.type = 'TASK_CACHED'::text))
         OFFSET 0))) AS is_cached,
    ( SELECT leases.progress
           FROM perdure.leases
          WHERE ((tasks.status = 'RUNNING'::text) AND ((leases.run = tasks.run) AND (leases.task = tasks.name) AND (leases.attempt = tasks.attempt)))) AS step_progress,
    ( SELECT events.data
           FROM perdure.events
          WHERE ((events.run = COALESCE(tasks.source, tasks.run)) AND (events.seq = tasks.output_seq))) AS result
   FROM perdure.tasks;
CREATE VIEW perdure.run_facts AS
 SELECT uid,
    namespace,
    name,
    workflow,
    format,
    created_at,
    scenario,
    parent,
    concurrency,
    is_held,
    tool_runs,
    seq,
    phase,
    counts,
    ending,
    interrupted,
    is_in_finally,
    is_deleted,
    error,
    deadline,
    started_at,
    finished_at,
    id,
    namespace_uid,
    driver,
    origin,
    origin_key,
    resumes,
    workspace,
    had_a_workspace,
    is_disposable,
    keep_run,
    keep_journal,
    wake_at,
    revision,
    published,
    is_undoing,
    is_paused,
    is_paused_in_spec,
    published_at,
    skipped,
    has_files,
    keep_files,
    has_object,
    is_collected,
    ( SELECT events."time"
           FROM perdure.events
          WHERE ((events.run = runs.uid) AND (events.seq = runs.seq))) AS last_event_at,
    (driver IS NULL) AS is_set_aside,
    COALESCE(((finished_at IS NULL) AND starts_with(driver, 'local/'::text) AND (NOT (EXISTS ( SELECT
           FROM perdure.drivers
          WHERE ((drivers.name = runs.driver) AND (drivers.ticked_at > (perdure.now() - ((5)::double precision * drivers.heartbeat))))
         OFFSET 0)))), false) AS is_undriven,
        CASE
            WHEN (is_held AND (finished_at IS NULL)) THEN perdure.slot_wait(uid, ''::text)
            ELSE NULL::json
        END AS slot_wait,
        CASE
            WHEN ((finished_at IS NULL) AND (error IS NULL)) THEN ( SELECT to_json(first.*) AS to_json
               FROM ( SELECT task.name,
                        task.status,
                        task.error,
                        task.signal,
                        task.due_at,
                        task.child,
                        task.progress,
                        task.holdup,
                        task.child_facts,
                        task.is_cached
                       FROM perdure.task_facts task
                      WHERE ((task.run = runs.uid) AND ((task.status = ANY (ARRAY['READY'::text, 'RETRYING'::text, 'WAITING'::text])) OR ((task.status = 'RUNNING'::text) AND task.is_held)) AND ((task.status = 'WAITING'::text) OR (task.error IS NOT NULL) OR (task.holdup IS NOT NULL)))
                      ORDER BY task."position"
                     LIMIT 1) first)
            ELSE NULL::json
        END AS waiting_task,
    ARRAY( WITH RECURSIVE chain AS (
                 SELECT runs.uid,
                    runs.resumes
                UNION ALL
                 SELECT earlier.uid,
                    earlier.resumes
                   FROM chain chain_1,
                    LATERAL ( SELECT runs_1.uid,
                            runs_1.resumes
                           FROM perdure.runs runs_1
                          WHERE ((runs_1.uid = chain_1.resumes) AND (runs_1.phase <> 'SUCCEEDED'::text))
                         OFFSET 0) earlier
                )
         SELECT letter.task
           FROM chain,
            LATERAL ( SELECT dead_letters.task,
                    dead_letters.number
                   FROM perdure.dead_letters
                  WHERE ((dead_letters.run = chain.uid) AND dead_letters.outcome_unknown AND ((dead_letters.run = runs.uid) OR (dead_letters.status = 'PENDING'::text)))
                  ORDER BY dead_letters.number
                 LIMIT 4) letter
          ORDER BY letter.number
         LIMIT 4) AS tasks_in_doubt,
    ARRAY( SELECT dead_letters.task
           FROM perdure.dead_letters
          WHERE ((dead_letters.run = runs.uid) AND (dead_letters.task ~~ '%/undo'::text))
          ORDER BY dead_letters.number
         LIMIT 4) AS failed_undos
   FROM perdure.runs;
CREATE VIEW perdure.task_views AS
 SELECT run,
    name,
    "position",
    scope,
    status,
    attempt,
    failures,
    losses,
    launch,
    pool,
    concurrency,
    is_held,
    cache_key,
    worker,
    error,
    source,
    payload_seq,
    output_seq,
    ready_at,
    started_at,
    finished_at,
    due_at,
    silent_since,
    signal,
    child,
    has_dismissed_its_child,
    progress,
    tenant,
    attempt AS attempts,
    ((source IS NOT NULL) AND (finished_at IS NOT NULL) AND (status <> 'CANCELLED'::text)) AS inherited,
    COALESCE(( SELECT launches.waiting_for
           FROM perdure.launches
          WHERE ((launches.run = tasks.run) AND (launches.task = tasks.name))),
        CASE
            WHEN is_held THEN perdure.want_of_a_slot(run, name)
            ELSE NULL::text
        END, ( SELECT format('WorkerPool "%s" %s'::text, tasks.pool, COALESCE(pools.holdup, 'does not exist'::text)) AS format
           FROM (( SELECT) own
             LEFT JOIN perdure.pools ON (((pools.namespace_uid = tasks.tenant) AND (pools.name = tasks.pool))))
          WHERE ((tasks.status = 'READY'::text) AND (tasks.pool IS NOT NULL) AND (NOT starts_with(tasks.tenant, 'local/'::text)) AND ((pools.name IS NULL) OR (pools.holdup IS NOT NULL)))), error,
        CASE
            WHEN ((status = 'WAITING'::text) AND (child IS NOT NULL)) THEN (format('waits for run "%s"'::text, child) || COALESCE(( SELECT
                    CASE
                        WHEN (wish.child IS NULL) THEN (', which cannot be created yet: '::text || wish.holdup)
                        WHEN ( SELECT (runs.driver IS NULL)
                           FROM perdure.runs
                          WHERE (runs.uid = wish.child)) THEN ', whose journal has lost events. Restore a newer backup, or cancel this run'::text
                        ELSE NULL::text
                    END AS "case"
               FROM perdure.children wish
              WHERE ((wish.run = tasks.run) AND (wish.name = tasks.child))), ''::text))
            WHEN (status = 'WAITING'::text) THEN ('waits '::text || concat_ws(', or '::text, (('for signal "'::text || signal) || '"'::text), to_char((due_at AT TIME ZONE 'UTC'::text), '"until "YYYY-MM-DD"T"HH24:MI:SS"Z"'::text)))
            WHEN ((status = 'SUCCEEDED'::text) AND (attempt = 0) AND (source IS NULL) AND (( SELECT events.type
               FROM perdure.events
              WHERE ((events.run = tasks.run) AND (events.seq = tasks.output_seq))) = 'TASK_CACHED'::text)) THEN 'taken from the cache'::text
            WHEN (progress IS NOT NULL) THEN concat(((progress['begun'::text])::integer - (progress['open'::text])::integer), ' of ', progress['size'::text], ' iterations', ((', '::text || NULLIF((progress['failed'::text])::integer, 0)) || ' failed'::text))
            ELSE NULL::text
        END) AS message,
    ( SELECT events.data
           FROM perdure.events
          WHERE ((events.run = COALESCE(tasks.source, tasks.run)) AND (events.seq = tasks.output_seq))) AS result
   FROM perdure.tasks;
CREATE VIEW perdure.run_views AS
 SELECT uid,
    namespace,
    name,
    workflow,
    format,
    created_at,
    scenario,
    parent,
    concurrency,
    is_held,
    tool_runs,
    seq,
    phase,
    counts,
    ending,
    interrupted,
    is_in_finally,
    is_deleted,
    error,
    deadline,
    started_at,
    finished_at,
    id,
    namespace_uid,
    driver,
    origin,
    origin_key,
    resumes,
    workspace,
    had_a_workspace,
    is_disposable,
    keep_run,
    keep_journal,
    wake_at,
    revision,
    published,
    ( SELECT events."time"
           FROM perdure.events
          WHERE ((events.run = runs.uid) AND (events.seq = runs.seq))) AS last_event_at,
    COALESCE(
        CASE
            WHEN (driver IS NULL) THEN 'set aside: this journal has lost events, so its phase is out of date. kubectl shows the Run''s'::text
            WHEN ((finished_at IS NULL) AND starts_with(driver, 'local/'::text) AND (NOT (EXISTS ( SELECT
               FROM perdure.drivers
              WHERE ((drivers.name = runs.driver) AND (drivers.ticked_at > (perdure.now() - ((5)::double precision * drivers.heartbeat)))))))) THEN
            CASE
                WHEN (parent IS NOT NULL) THEN 'interrupted: no command drives it. Continue its parent'::text
                WHEN (ending = 'CANCELLED'::text) THEN format('interrupted, and %s. To end it, use perdure cancel %s --local'::text, error, name)
                ELSE format('interrupted: no command drives it. To continue, use perdure run with its files and --name %s'::text, name)
            END
            WHEN (is_held AND (finished_at IS NULL)) THEN perdure.want_of_a_slot(uid, ''::text)
            ELSE NULL::text
        END, error, ( SELECT format('task "%s" %s'::text, task.name, (
                CASE
                    WHEN (task.status = 'WAITING'::text) THEN ''::text
                    WHEN ((task.status = 'READY'::text) AND (task.message IS DISTINCT FROM task.error)) THEN 'cannot start yet: '::text
                    ELSE 'is being retried after: '::text
                END || task.message)) AS format
           FROM perdure.task_views task
          WHERE ((task.run = runs.uid) AND (task.status = ANY (ARRAY['READY'::text, 'RETRYING'::text, 'WAITING'::text])) AND (task.message IS NOT NULL))
          ORDER BY task."position"
         LIMIT 1)) AS message
   FROM perdure.runs;
ALTER TABLE perdure.runs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME perdure.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE perdure.verdicts (
    run text NOT NULL,
    seed bigint NOT NULL,
    phase text DEFAULT 'RUNNING'::text NOT NULL,
    checks json DEFAULT '[]'::json NOT NULL,
    faults json DEFAULT '[]'::json NOT NULL,
    CONSTRAINT verdicts_phase_check CHECK ((phase = ANY (ARRAY['RUNNING'::text, 'PASSED'::text, 'FAILED'::text])))
);
CREATE VIEW perdure.scenario_views AS
 SELECT runs.id,
    runs.namespace_uid,
    runs.scenario AS name,
    verdicts.seed,
    verdicts.phase,
    runs.name AS run,
    runs.uid AS run_uid,
    runs.workflow,
    verdicts.checks,
    runs.created_at,
    runs.namespace,
    starts_with(runs.namespace_uid, 'local/'::text) AS is_local
   FROM (perdure.verdicts
     JOIN perdure.runs ON (((runs.uid = verdicts.run) AND (runs.scenario IS NOT NULL))));
CREATE TABLE perdure.signals (
    run text NOT NULL,
    name text NOT NULL,
    seq bigint NOT NULL
);
CREATE TABLE perdure.submissions (
    token text NOT NULL,
    namespace_uid text NOT NULL,
    name text NOT NULL,
    caller json NOT NULL,
    run text,
    created_at timestamp with time zone NOT NULL
);
CREATE TABLE perdure.tickets (
    id bigint NOT NULL,
    queue text NOT NULL,
    run text NOT NULL,
    task text NOT NULL,
    launch integer NOT NULL,
    concurrency jsonb NOT NULL,
    is_patient boolean NOT NULL,
    slot integer,
    is_admitted boolean NOT NULL,
    CONSTRAINT tickets_check CHECK ((slot < (concurrency['limit'::text])::integer))
);
ALTER TABLE perdure.tickets ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME perdure.tickets_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE perdure.uploads (
    id text NOT NULL,
    tenant text NOT NULL,
    store text NOT NULL,
    part_size integer NOT NULL,
    lease text,
    reserved bigint DEFAULT 0 NOT NULL,
    written_at timestamp with time zone NOT NULL,
    is_stored boolean DEFAULT false NOT NULL,
    sweep_at timestamp with time zone,
    CONSTRAINT uploads_check CHECK ((NOT (is_stored AND (sweep_at IS NOT NULL))))
);
CREATE TABLE perdure.workers (
    id text NOT NULL,
    driver text NOT NULL,
    namespace text NOT NULL,
    namespace_uid text NOT NULL,
    name text NOT NULL,
    node text,
    pool text,
    status text DEFAULT 'HEALTHY'::text NOT NULL,
    has_ended boolean DEFAULT false NOT NULL,
    registered_at timestamp with time zone NOT NULL,
    last_heartbeat timestamp with time zone NOT NULL,
    heard interval NOT NULL,
    CONSTRAINT workers_status_check CHECK ((status = ANY (ARRAY['HEALTHY'::text, 'SUSPECT'::text, 'LOST'::text, 'STOPPED'::text])))
);
ALTER TABLE ONLY perdure.events ATTACH PARTITION perdure.events_0 FOR VALUES WITH (modulus 8, remainder 0);
ALTER TABLE ONLY perdure.events ATTACH PARTITION perdure.events_1 FOR VALUES WITH (modulus 8, remainder 1);
ALTER TABLE ONLY perdure.events ATTACH PARTITION perdure.events_2 FOR VALUES WITH (modulus 8, remainder 2);
ALTER TABLE ONLY perdure.events ATTACH PARTITION perdure.events_3 FOR VALUES WITH (modulus 8, remainder 3);
ALTER TABLE ONLY perdure.events ATTACH PARTITION perdure.events_4 FOR VALUES WITH (modulus 8, remainder 4);
ALTER TABLE ONLY perdure.events ATTACH PARTITION perdure.events_5 FOR VALUES WITH (modulus 8, remainder 5);
ALTER TABLE ONLY perdure.events ATTACH PARTITION perdure.events_6 FOR VALUES WITH (modulus 8, remainder 6);
ALTER TABLE ONLY perdure.events ATTACH PARTITION perdure.events_7 FOR VALUES WITH (modulus 8, remainder 7);
ALTER TABLE ONLY perdure.logs ATTACH PARTITION perdure.logs_0 FOR VALUES WITH (modulus 8, remainder 0);
ALTER TABLE ONLY perdure.logs ATTACH PARTITION perdure.logs_1 FOR VALUES WITH (modulus 8, remainder 1);
ALTER TABLE ONLY perdure.logs ATTACH PARTITION perdure.logs_2 FOR VALUES WITH (modulus 8, remainder 2);
ALTER TABLE ONLY perdure.logs ATTACH PARTITION perdure.logs_3 FOR VALUES WITH (modulus 8, remainder 3);
ALTER TABLE ONLY perdure.logs ATTACH PARTITION perdure.logs_4 FOR VALUES WITH (modulus 8, remainder 4);
ALTER TABLE ONLY perdure.logs ATTACH PARTITION perdure.logs_5 FOR VALUES WITH (modulus 8, remainder 5);
ALTER TABLE ONLY perdure.logs ATTACH PARTITION perdure.logs_6 FOR VALUES WITH (modulus 8, remainder 6);
ALTER TABLE ONLY perdure.logs ATTACH PARTITION perdure.logs_7 FOR VALUES WITH (modulus 8, remainder 7);
INSERT INTO perdure.children VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 'child-b6544f262f08', 'c', 9, '8abfdcdc-0835-4275-99c3-3e780ac816fd', NULL, true, NULL, NULL, false);
INSERT INTO perdure.dead_letters OVERRIDING SYSTEM VALUE VALUES ('a5c3a5341df691b7', 1, '8abfdcdc-0835-4275-99c3-3e780ac816fd', 'pay', 10, 'shop-uid', 'PENDING', NULL, '2026-12-31 12:26:05.172072+00', false, NULL, 'it broke');
INSERT INTO perdure.dead_letters OVERRIDING SYSTEM VALUE VALUES ('24aae8d7ce290b00', 2, 'bf8188c5-b627-4b07-91a2-3c103d46696b', 'c', 12, 'shop-uid', 'PENDING', NULL, '2026-12-31 12:26:05.20954+00', false, NULL, 'it broke');
INSERT INTO perdure.drivers VALUES ('operator', '00:00:03', '00:00:00', '2026-12-31 12:26:04.495826+00', NULL, NULL, '', 0);
INSERT INTO perdure.effects VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 'pay', 'charge', '5a7fbd9a01992a5d38db6c6a9b1ef59e', NULL, 8, NULL);
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 1, '2026-12-31 12:26:05.057047+00', 'RUN_CREATED', NULL, NULL, '{"actor":"(Kubernetes object)","format":2,"uid":"bf8188c5-b627-4b07-91a2-3c103d46696b","namespace":"shop","name":"dead","workflow":"flow","params":{},"definition":{"steps":[{"name":"first","value":1},{"name":"c","workflow":{"name":"child"}}],"finally":[{"name":"tidy","value":1}],"output":"${{ steps.c.output }}"},"plan":{"description":null,"params":{},"stages":{"steps":{"steps":["first","c"],"timeout":null},"finally":{"steps":["tidy"],"timeout":3600.0}},"steps":{"first":{"name":"first","kind":"value","stage":"steps","rank":0,"needs":[],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":[],"dependants":[],"mentions":[],"templates":{"value":1},"bounds":{},"callees":[],"worker":null,"switch":null,"loop":null,"approvers":null,"evenIfFailed":false},"c":{"name":"c","kind":"workflow","stage":"steps","rank":1,"needs":[],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":[],"dependants":[],"mentions":[],"templates":{},"bounds":{},"callees":["child"],"worker":null,"switch":null,"loop":null,"approvers":null,"evenIfFailed":false},"tidy":{"name":"tidy","kind":"value","stage":"finally","rank":0,"needs":[],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":[],"dependants":[],"mentions":[],"templates":{"value":1},"bounds":{},"callees":[],"worker":null,"switch":null,"loop":null,"approvers":null,"evenIfFailed":false}},"output":"${{ steps.c.output }}","parallelism":null,"bounds":{},"concurrency":null,"workspace":null,"retention":{"run":null,"journal":null,"files":null,"allRuns":false},"runObjects":true},"tasks":["first","c"],"resumes":null,"chaos":null,"parent":null,"cause":null,"labels":{},"submitters":[]}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 2, '2026-12-31 12:26:05.062889+00', 'RUN_QUEUED', NULL, NULL, '{"timeout":null}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 3, '2026-12-31 12:26:05.062889+00', 'TASK_SCHEDULED', 'first', NULL, '{"payload":null,"pool":null,"concurrency":null,"rate":null,"cacheKey":null}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 4, '2026-12-31 12:26:05.062889+00', 'RUN_STARTED', NULL, NULL, '{}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 5, '2026-12-31 12:26:05.062889+00', 'TASK_STARTED', 'first', 1, '{}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 6, '2026-12-31 12:26:05.062889+00', 'TASK_SUCCEEDED', 'first', 1, '{"output":1}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 7, '2026-12-31 12:26:05.062889+00', 'TASK_SCHEDULED', 'c', NULL, '{"payload":{"input":null,"env":{},"image":null,"action":{},"keys":{}},"pool":null,"concurrency":null,"rate":null,"cacheKey":null}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 8, '2026-12-31 12:26:05.062889+00', 'TASK_STARTED', 'c', 1, '{}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 9, '2026-12-31 12:26:05.062889+00', 'CHILD_REQUESTED', 'c', NULL, '{"name":"child-b6544f262f08","workflow":"child","params":{},"call":""}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 10, '2026-12-31 12:26:05.062889+00', 'TASK_WAITING', 'c', NULL, '{"child":"child-b6544f262f08","until":null,"signal":null}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 11, '2026-12-31 12:26:05.20954+00', 'TASK_FAILED', 'c', NULL, '{"error":{"reason":"ChildFailed","message":"run \"child-b6544f262f08\" ended as FAILED: task \"pay\" failed: it broke","stack":null,"exitCode":null,"retryAfter":null},"outcomeUnknown":false}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 12, '2026-12-31 12:26:05.20954+00', 'TASK_DEAD_LETTERED', 'c', NULL, '{"id":"24aae8d7ce290b00","error":{"reason":"ChildFailed","message":"run \"child-b6544f262f08\" ended as FAILED: task \"pay\" failed: it broke","stack":null,"exitCode":null,"retryAfter":null},"outcomeUnknown":false}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 13, '2026-12-31 12:26:05.20954+00', 'RUN_FAILING', NULL, NULL, '{"error":"task \"c\" failed: run \"child-b6544f262f08\" ended as FAILED: task \"pay\" failed: it broke"}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 14, '2026-12-31 12:26:05.20954+00', 'FINALLY_STARTED', NULL, NULL, '{"tasks":["tidy"],"timeout":3600.0}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 15, '2026-12-31 12:26:05.20954+00', 'TASK_SCHEDULED', 'tidy', NULL, '{"payload":null,"pool":null,"concurrency":null,"rate":null,"cacheKey":null}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 16, '2026-12-31 12:26:05.20954+00', 'TASK_STARTED', 'tidy', 1, '{}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 17, '2026-12-31 12:26:05.20954+00', 'TASK_SUCCEEDED', 'tidy', 1, '{"output":1}');
INSERT INTO perdure.events_0 VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 18, '2026-12-31 12:26:05.20954+00', 'RUN_FAILED', NULL, NULL, '{"error":"task \"c\" failed: run \"child-b6544f262f08\" ended as FAILED: task \"pay\" failed: it broke"}');
INSERT INTO perdure.events_2 VALUES ('0e5742f2-e406-4f17-a43f-7b20afec2994', 1, '2026-12-31 12:26:05.018697+00', 'RUN_CREATED', NULL, NULL, '{"actor":"(Kubernetes object)","format":2,"uid":"0e5742f2-e406-4f17-a43f-7b20afec2994","namespace":"shop","name":"held","workflow":"approval","params":{},"definition":{"steps":[{"name":"approve","wait":{"signal":"go"}},{"pool":"warm","name":"then","needs":["approve"],"run":{"script":"true"}}],"concurrency":{}},"plan":{"description":null,"params":{},"stages":{"steps":{"steps":["approve","then"],"timeout":null}},"steps":{"approve":{"name":"approve","kind":"wait","stage":"steps","rank":0,"needs":[],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":[],"dependants":["then"],"mentions":[],"templates":{"wait":{"signal":"go"}},"bounds":{},"callees":[],"worker":null,"switch":null,"loop":null,"approvers":null,"evenIfFailed":false},"then":{"name":"then","kind":"run","stage":"steps","rank":1,"needs":[{"step":"approve","case":null}],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":["approve"],"dependants":[],"mentions":["approve"],"templates":{},"bounds":{},"callees":[],"worker":{"action":{"script":"true"},"conversions":{"args":"texts"},"runsUserCode":true,"sideEffects":false,"overwrites":false,"reattaches":false,"mayCompensate":true,"startsWithClaim":true,"timeout":null,"gracePeriod":10.0,"retry":{"maxAttempts":4,"within":null,"condition":true,"delay":1.0,"factor":2.0,"maxDelay":300.0,"jitter":0.0,"maxLosses":5,"failOn":[]},"pool":"warm","pod":{"startTimeout":300},"startsAhead":false,"waitingTimeout":null,"references":{},"concurrencyLimit":null,"rateLimit":null,"cache":null},"switch":null,"loop":null,"approvers":null,"evenIfFailed":false}},"output":null,"parallelism":null,"bounds":{},"concurrency":{"key":null,"limit":1,"policy":"Queue"},"workspace":null,"retention":{"run":null,"journal":null,"files":null,"allRuns":false},"runObjects":true},"tasks":["approve","then"],"resumes":null,"chaos":null,"parent":null,"cause":null,"labels":{},"submitters":[]}');
INSERT INTO perdure.events_2 VALUES ('0e5742f2-e406-4f17-a43f-7b20afec2994', 2, '2026-12-31 12:26:05.024862+00', 'RUN_HELD', NULL, NULL, '{"concurrency":{"key":"approval","limit":1,"policy":"Queue"}}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 1, '2026-12-31 12:26:04.562224+00', 'RUN_CREATED', NULL, NULL, '{"actor":"(Kubernetes object)","format":2,"uid":"b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e","namespace":"shop","name":"finished","workflow":"flow","params":{},"definition":{"steps":[{"name":"each","loop":{"over":["a","ü"],"steps":[{"input":"${{ item }}","name":"x","run":{"script":"true"},"cache":{}}]}}],"output":"${{ steps.each.output }}"},"plan":{"description":null,"params":{},"stages":{"steps":{"steps":["each"],"timeout":null}},"steps":{"each":{"name":"each","kind":"loop","stage":"steps","rank":0,"needs":[],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":[],"dependants":[],"mentions":[],"templates":{"loop":{"over":["a","ü"]}},"bounds":{},"callees":[],"worker":null,"switch":null,"loop":{"steps":["x"],"parallelism":1,"maxFailures":0,"isPatient":false,"until":null,"output":null,"group":null},"approvers":null,"evenIfFailed":false},"each.x":{"name":"x","kind":"run","stage":"steps","rank":0,"needs":[],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":[],"dependants":[],"mentions":[],"templates":{"input":"${{ item }}"},"bounds":{},"callees":[],"worker":{"action":{"script":"true"},"conversions":{"args":"texts"},"runsUserCode":true,"sideEffects":false,"overwrites":false,"reattaches":false,"mayCompensate":true,"startsWithClaim":true,"timeout":null,"gracePeriod":10.0,"retry":{"maxAttempts":4,"within":null,"condition":true,"delay":1.0,"factor":2.0,"maxDelay":300.0,"jitter":0.0,"maxLosses":5,"failOn":[]},"pool":null,"pod":{"startTimeout":300},"startsAhead":true,"waitingTimeout":null,"references":{},"concurrencyLimit":null,"rateLimit":null,"cache":{"ttl":null,"fingerprint":"d9398b5060f4f306767a9f060a23e80f41970c3236ef8505b9b8ed852d2f1802"}},"switch":null,"loop":null,"approvers":null,"evenIfFailed":false}},"output":"${{ steps.each.output }}","parallelism":null,"bounds":{},"concurrency":null,"workspace":null,"retention":{"run":null,"journal":null,"files":null,"allRuns":false},"runObjects":true},"tasks":["each"],"resumes":null,"chaos":null,"parent":null,"cause":null,"labels":{},"submitters":[]}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 2, '2026-12-31 12:26:04.593755+00', 'RUN_QUEUED', NULL, NULL, '{"timeout":null}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 3, '2026-12-31 12:26:04.593755+00', 'TASK_SCHEDULED', 'each', NULL, '{"payload":{"input":null,"env":{},"image":null,"action":{"over":["a","ü"]},"keys":{}},"pool":null,"concurrency":null,"rate":null,"cacheKey":null}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 4, '2026-12-31 12:26:04.593755+00', 'RUN_STARTED', NULL, NULL, '{}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 5, '2026-12-31 12:26:04.593755+00', 'TASK_STARTED', 'each', 1, '{}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 6, '2026-12-31 12:26:04.593755+00', 'LOOP_STARTED', 'each', NULL, '{"size":2,"maxFailures":0}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 7, '2026-12-31 12:26:04.593755+00', 'ITERATION_STARTED', 'each', NULL, '{"index":0,"steps":["x"]}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 8, '2026-12-31 12:26:04.593755+00', 'TASK_SCHEDULED', 'each[0].x', NULL, '{"payload":{"input":"a","env":{},"image":null,"action":{},"keys":{"cache":"pure/e0da2e828eba59cba68de55de236dfa90390286168aba205d31df8b295d52a8e"}},"pool":null,"concurrency":null,"rate":null,"cacheKey":"pure/e0da2e828eba59cba68de55de236dfa90390286168aba205d31df8b295d52a8e"}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 9, '2026-12-31 12:26:04.723973+00', 'TASK_LEASED', 'each[0].x', 1, '{"worker":"finished-each-0-x-3d2e9cf05cad08"}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 10, '2026-12-31 12:26:04.737901+00', 'TASK_STARTED', 'each[0].x', 1, '{}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 11, '2026-12-31 12:26:04.748171+00', 'TASK_SUCCEEDED', 'each[0].x', 1, '{"output":"a"}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 12, '2026-12-31 12:26:04.748171+00', 'ITERATION_FINISHED', 'each', NULL, '{"index":0,"output":null,"status":"SUCCEEDED","outputOf":"each[0].x","isLast":false}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 13, '2026-12-31 12:26:04.748171+00', 'ITERATION_STARTED', 'each', NULL, '{"index":1,"steps":["x"]}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 14, '2026-12-31 12:26:04.748171+00', 'TASK_SCHEDULED', 'each[1].x', NULL, '{"payload":{"input":"ü","env":{},"image":null,"action":{},"keys":{"cache":"pure/b57fd2b484c63c5847781e8ce445966f093fb48dcacd4944684355b49f49c3ac"}},"pool":null,"concurrency":null,"rate":null,"cacheKey":"pure/b57fd2b484c63c5847781e8ce445966f093fb48dcacd4944684355b49f49c3ac"}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 15, '2026-12-31 12:26:04.835072+00', 'TASK_LEASED', 'each[1].x', 1, '{"worker":"finished-each-1-x-5079596c41eada"}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 16, '2026-12-31 12:26:04.847069+00', 'TASK_STARTED', 'each[1].x', 1, '{}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 17, '2026-12-31 12:26:04.854908+00', 'TASK_SUCCEEDED', 'each[1].x', 1, '{"output":"ü"}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 18, '2026-12-31 12:26:04.854908+00', 'ITERATION_FINISHED', 'each', NULL, '{"index":1,"output":null,"status":"SUCCEEDED","outputOf":"each[1].x","isLast":false}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 19, '2026-12-31 12:26:04.854908+00', 'TASK_SUCCEEDED', 'each', 1, '{"output":null}');
INSERT INTO perdure.events_4 VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 20, '2026-12-31 12:26:04.870284+00', 'RUN_SUCCEEDED', NULL, NULL, '{"output":["a","ü"]}');
INSERT INTO perdure.events_5 VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 1, '2026-12-31 12:26:04.942285+00', 'RUN_CREATED', NULL, NULL, '{"actor":"(Kubernetes object)","format":2,"uid":"f0300628-e3ab-40a4-8098-d97602b6e210","namespace":"shop","name":"waiting","workflow":"approval","params":{},"definition":{"steps":[{"name":"approve","wait":{"signal":"go"}},{"pool":"warm","name":"then","needs":["approve"],"run":{"script":"true"}}],"concurrency":{}},"plan":{"description":null,"params":{},"stages":{"steps":{"steps":["approve","then"],"timeout":null}},"steps":{"approve":{"name":"approve","kind":"wait","stage":"steps","rank":0,"needs":[],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":[],"dependants":["then"],"mentions":[],"templates":{"wait":{"signal":"go"}},"bounds":{},"callees":[],"worker":null,"switch":null,"loop":null,"approvers":null,"evenIfFailed":false},"then":{"name":"then","kind":"run","stage":"steps","rank":1,"needs":[{"step":"approve","case":null}],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":["approve"],"dependants":[],"mentions":["approve"],"templates":{},"bounds":{},"callees":[],"worker":{"action":{"script":"true"},"conversions":{"args":"texts"},"runsUserCode":true,"sideEffects":false,"overwrites":false,"reattaches":false,"mayCompensate":true,"startsWithClaim":true,"timeout":null,"gracePeriod":10.0,"retry":{"maxAttempts":4,"within":null,"condition":true,"delay":1.0,"factor":2.0,"maxDelay":300.0,"jitter":0.0,"maxLosses":5,"failOn":[]},"pool":"warm","pod":{"startTimeout":300},"startsAhead":false,"waitingTimeout":null,"references":{},"concurrencyLimit":null,"rateLimit":null,"cache":null},"switch":null,"loop":null,"approvers":null,"evenIfFailed":false}},"output":null,"parallelism":null,"bounds":{},"concurrency":{"key":null,"limit":1,"policy":"Queue"},"workspace":null,"retention":{"run":null,"journal":null,"files":null,"allRuns":false},"runObjects":true},"tasks":["approve","then"],"resumes":null,"chaos":null,"parent":null,"cause":null,"labels":{},"submitters":[]}');
INSERT INTO perdure.events_5 VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 2, '2026-12-31 12:26:04.950881+00', 'RUN_HELD', NULL, NULL, '{"concurrency":{"key":"approval","limit":1,"policy":"Queue"}}');
INSERT INTO perdure.events_5 VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 3, '2026-12-31 12:26:04.973472+00', 'RUN_ADMITTED', NULL, NULL, '{}');
INSERT INTO perdure.events_5 VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 4, '2026-12-31 12:26:04.973472+00', 'RUN_QUEUED', NULL, NULL, '{"timeout":null}');
INSERT INTO perdure.events_5 VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 5, '2026-12-31 12:26:04.973472+00', 'TASK_SCHEDULED', 'approve', NULL, '{"payload":{"input":null,"env":{},"image":null,"action":{"signal":"go"},"keys":{}},"pool":null,"concurrency":null,"rate":null,"cacheKey":null}');
INSERT INTO perdure.events_5 VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 6, '2026-12-31 12:26:04.973472+00', 'RUN_STARTED', NULL, NULL, '{}');
INSERT INTO perdure.events_5 VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 7, '2026-12-31 12:26:04.973472+00', 'TASK_STARTED', 'approve', 1, '{}');
INSERT INTO perdure.events_5 VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 8, '2026-12-31 12:26:04.973472+00', 'TASK_WAITING', 'approve', NULL, '{"child":null,"until":null,"signal":"go"}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 1, '2026-12-31 12:26:05.102619+00', 'RUN_CREATED', NULL, NULL, '{"format":2,"uid":"8abfdcdc-0835-4275-99c3-3e780ac816fd","namespace":"shop","name":"child-b6544f262f08","workflow":"child","params":{},"definition":{"steps":[{"sideEffects":true,"name":"pay","run":{"script":"true"}}],"output":"${{ steps.pay.output }}"},"plan":{"description":null,"params":{},"stages":{"steps":{"steps":["pay"],"timeout":null}},"steps":{"pay":{"name":"pay","kind":"run","stage":"steps","rank":0,"needs":[],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":[],"dependants":[],"mentions":[],"templates":{},"bounds":{},"callees":[],"worker":{"action":{"script":"true"},"conversions":{"args":"texts"},"runsUserCode":true,"sideEffects":true,"overwrites":false,"reattaches":false,"mayCompensate":true,"startsWithClaim":false,"timeout":null,"gracePeriod":10.0,"retry":{"maxAttempts":1,"within":null,"condition":true,"delay":1.0,"factor":2.0,"maxDelay":300.0,"jitter":0.0,"maxLosses":5,"failOn":[]},"pool":null,"pod":{"startTimeout":300},"startsAhead":true,"waitingTimeout":null,"references":{},"concurrencyLimit":null,"rateLimit":null,"cache":null},"switch":null,"loop":null,"approvers":null,"evenIfFailed":false}},"output":"${{ steps.pay.output }}","parallelism":null,"bounds":{},"concurrency":null,"workspace":null,"retention":{"run":null,"journal":null,"files":null,"allRuns":false},"runObjects":true},"tasks":["pay"],"resumes":null,"chaos":null,"parent":{"uid":"bf8188c5-b627-4b07-91a2-3c103d46696b","name":"dead","task":"c","depth":1,"holders":{},"stepHolders":{}},"cause":{"webhook":null,"scheduledAt":"2026-12-31T12:26:05.057047Z","repeats":null,"fingerprint":null},"labels":{},"submitters":[]}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 2, '2026-12-31 12:26:05.108282+00', 'RUN_QUEUED', NULL, NULL, '{"timeout":null}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 3, '2026-12-31 12:26:05.108282+00', 'TASK_SCHEDULED', 'pay', NULL, '{"payload":{"input":null,"env":{},"image":null,"action":{},"keys":{}},"pool":null,"concurrency":null,"rate":null,"cacheKey":null}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 4, '2026-12-31 12:26:05.136443+00', 'TASK_LEASED', 'pay', 1, '{"worker":"child-b6544f262f08-pay-fb5c8220211ce4"}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 5, '2026-12-31 12:26:05.141262+00', 'RUN_STARTED', NULL, NULL, '{}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 6, '2026-12-31 12:26:05.141262+00', 'TASK_STARTED', 'pay', 1, '{}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 7, '2026-12-31 12:26:05.148163+00', 'SIDE_EFFECT_STARTED', 'pay', 1, '{"key":"charge","call":"6baf0761daa522cb1829eaca3fff1093","inDoubt":false,"onDoubt":"repeat"}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 8, '2026-12-31 12:26:05.158103+00', 'SIDE_EFFECT_RECORDED', 'pay', 1, '{"key":"charge","call":"5a7fbd9a01992a5d38db6c6a9b1ef59e","result":"receipt","usage":null}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 9, '2026-12-31 12:26:05.172072+00', 'TASK_FAILED', 'pay', 1, '{"error":{"reason":"Error","message":"it broke","stack":null,"exitCode":null,"retryAfter":null},"outcomeUnknown":false}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 10, '2026-12-31 12:26:05.172072+00', 'TASK_DEAD_LETTERED', 'pay', 1, '{"id":"a5c3a5341df691b7","error":{"reason":"Error","message":"it broke","stack":null,"exitCode":null,"retryAfter":null},"outcomeUnknown":false}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 11, '2026-12-31 12:26:05.172072+00', 'RUN_FAILING', NULL, NULL, '{"error":"task \"pay\" failed: it broke"}');
INSERT INTO perdure.events_6 VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 12, '2026-12-31 12:26:05.172072+00', 'RUN_FAILED', NULL, NULL, '{"error":"task \"pay\" failed: it broke"}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 1, '2026-12-31 12:26:05.243698+00', 'RUN_CREATED', NULL, NULL, '{"actor":"(Kubernetes object)","format":2,"uid":"19546bee-4da9-4f15-9f3e-ba768b5b05c4","namespace":"shop","name":"undoing","workflow":"flow","params":{},"definition":{"steps":[{"save":{"ticket":"ticket"},"name":"book","run":{"script":"true"},"undo":{"run":{"script":"true"}}},{"name":"full","needs":["book"],"fail":"no room"}],"undoTimeout":315360000.0},"plan":{"description":null,"params":{},"stages":{"steps":{"steps":["book","full"],"timeout":null},"undo":{"steps":["book/undo"],"timeout":315360000.0}},"steps":{"book":{"name":"book","kind":"run","stage":"steps","rank":0,"needs":[],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":[],"dependants":["full"],"mentions":[],"templates":{"save":{"ticket":"ticket"}},"bounds":{},"callees":[],"worker":{"action":{"script":"true"},"conversions":{"args":"texts"},"runsUserCode":true,"sideEffects":false,"overwrites":false,"reattaches":false,"mayCompensate":true,"startsWithClaim":true,"timeout":null,"gracePeriod":10.0,"retry":{"maxAttempts":4,"within":null,"condition":true,"delay":1.0,"factor":2.0,"maxDelay":300.0,"jitter":0.0,"maxLosses":5,"failOn":[]},"pool":null,"pod":{"startTimeout":300},"startsAhead":true,"waitingTimeout":null,"references":{},"concurrencyLimit":null,"rateLimit":null,"cache":null},"switch":null,"loop":null,"approvers":null,"evenIfFailed":false},"book/undo":{"name":"book/undo","kind":"run","stage":"undo","rank":4,"needs":[],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":[],"dependants":[],"mentions":[],"templates":{},"bounds":{},"callees":[],"worker":{"action":{"script":"true"},"conversions":{"args":"texts"},"runsUserCode":true,"sideEffects":false,"overwrites":false,"reattaches":false,"mayCompensate":true,"startsWithClaim":true,"timeout":315360000.0,"gracePeriod":10.0,"retry":{"maxAttempts":4,"within":null,"condition":true,"delay":1.0,"factor":2.0,"maxDelay":300.0,"jitter":0.0,"maxLosses":5,"failOn":[]},"pool":null,"pod":{"startTimeout":300},"startsAhead":true,"waitingTimeout":null,"references":{},"concurrencyLimit":null,"rateLimit":null,"cache":null},"switch":null,"loop":null,"approvers":null,"evenIfFailed":false},"full":{"name":"full","kind":"fail","stage":"steps","rank":1,"needs":[{"step":"book","case":null}],"join":"all","condition":true,"continueOnFailure":false,"failsFast":true,"waitsFor":["book"],"dependants":[],"mentions":["book"],"templates":{"fail":"no room"},"bounds":{},"callees":[],"worker":null,"switch":null,"loop":null,"approvers":null,"evenIfFailed":false}},"output":null,"parallelism":null,"bounds":{},"concurrency":null,"workspace":null,"retention":{"run":null,"journal":null,"files":null,"allRuns":false},"runObjects":true},"tasks":["book","full"],"resumes":null,"chaos":null,"parent":null,"cause":null,"labels":{},"submitters":[],"hasObject":false}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 2, '2026-12-31 12:26:05.250937+00', 'RUN_QUEUED', NULL, NULL, '{"timeout":null}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 3, '2026-12-31 12:26:05.250937+00', 'TASK_SCHEDULED', 'book', NULL, '{"payload":{"input":null,"env":{},"image":null,"action":{},"keys":{},"save":{"ticket":"ticket"}},"pool":null,"concurrency":null,"rate":null,"cacheKey":null}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 4, '2026-12-31 12:26:05.273647+00', 'TASK_LEASED', 'book', 1, '{"worker":"undoing-book-af990b3b73ca4f"}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 5, '2026-12-31 12:26:05.279357+00', 'RUN_STARTED', NULL, NULL, '{}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 6, '2026-12-31 12:26:05.279357+00', 'TASK_STARTED', 'book', 1, '{}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 7, '2026-12-31 12:26:05.32429+00', 'TASK_SUCCEEDED', 'book', 1, '{"output":null,"files":{"ticket":{"sha256":"c149c481eae87efd166fd6a0c42cefd5d78a92b7589d9643afc0ea51373b8ca4","size":6,"name":"ticket"}}}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 8, '2026-12-31 12:26:05.32429+00', 'FAIL_REACHED', 'full', NULL, '{"reason":"no room"}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 9, '2026-12-31 12:26:05.32429+00', 'RUN_FAILING', NULL, NULL, '{"error":"no room"}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 10, '2026-12-31 12:26:05.32429+00', 'UNDO_STARTED', NULL, NULL, '{"tasks":["book/undo"],"timeout":315360000.0}');
INSERT INTO perdure.events_7 VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 11, '2026-12-31 12:26:05.32429+00', 'TASK_SCHEDULED', 'book/undo', NULL, '{"payload":{"input":null,"env":{},"image":null,"action":{},"keys":{}},"pool":null,"concurrency":null,"rate":null,"cacheKey":null}');
INSERT INTO perdure.file_holds OVERRIDING SYSTEM VALUE VALUES (1, 'shop-uid', 'c149c481eae87efd166fd6a0c42cefd5d78a92b7589d9643afc0ea51373b8ca4', NULL, 'J2qz2zsh4XmbHZlvy9Swc4JBnP6gTMgN', NULL);
INSERT INTO perdure.file_holds OVERRIDING SYSTEM VALUE VALUES (2, 'shop-uid', 'c149c481eae87efd166fd6a0c42cefd5d78a92b7589d9643afc0ea51373b8ca4', '19546bee-4da9-4f15-9f3e-ba768b5b05c4', NULL, NULL);
INSERT INTO perdure.file_parts VALUES ('a25eab53ac25fe25c7ca819faa93ad5e', 0, '\x736561742037');
INSERT INTO perdure.file_usage VALUES ('shop-uid', 'shop', 2054);
INSERT INTO perdure.files VALUES ('shop-uid', 'c149c481eae87efd166fd6a0c42cefd5d78a92b7589d9643afc0ea51373b8ca4', 6, 'a25eab53ac25fe25c7ca819faa93ad5e', false);
INSERT INTO perdure.iterations VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 'each[0]', 'each', 0, 'SUCCEEDED', NULL, NULL, 'each[0].x', NULL);
INSERT INTO perdure.iterations VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 'each[1]', 'each', 1, 'SUCCEEDED', NULL, NULL, 'each[1].x', NULL);
INSERT INTO perdure.launches OVERRIDING SYSTEM VALUE VALUES ('undoing-book-undo-41a69806da7133', '19546bee-4da9-4f15-9f3e-ba768b5b05c4', 'book/undo', true, '2026-12-31 12:26:05.34594+00', NULL, 15, 'operator', 'shop', true, false);
INSERT INTO perdure.leases VALUES ('jq6Ct-z096mhdgCBr8jB2jt98CHqWZT4', 'b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 'each[0].x', 1, 'e88cf297ae304ecaf88cdf60b1051b17', 'first-request-of-this-worker', '2026-12-31 12:26:04.723973+00', '00:00:00.234611', NULL, 'TASK_SUCCEEDED', NULL, NULL);
INSERT INTO perdure.leases VALUES ('H6e-inngFuxYRTJZmYnbde1QbOxDRn-S', 'b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 'each[1].x', 1, 'a724332657743082899340f26265fa12', 'first-request-of-this-worker', '2026-12-31 12:26:04.835072+00', '00:00:00.345667', NULL, 'TASK_SUCCEEDED', NULL, NULL);
INSERT INTO perdure.leases VALUES ('QyIH6Ews0PJ5z13O0KXlD5C8KRYNTsXc', '8abfdcdc-0835-4275-99c3-3e780ac816fd', 'pay', 1, 'ca136cad324bb36711833a94ddc9434c', 'first-request-of-this-worker', '2026-12-31 12:26:05.136443+00', '00:00:00.643852', NULL, 'TASK_FAILED', NULL, NULL);
INSERT INTO perdure.leases VALUES ('J2qz2zsh4XmbHZlvy9Swc4JBnP6gTMgN', '19546bee-4da9-4f15-9f3e-ba768b5b05c4', 'book', 1, 'f6a540bd897d6b1c3171ca775fe34ab9', 'first-request-of-this-worker', '2026-12-31 12:26:05.273647+00', '00:00:00.781636', NULL, 'TASK_SUCCEEDED', NULL, NULL);
INSERT INTO perdure.logs_6 OVERRIDING SYSTEM VALUE VALUES (1, '8abfdcdc-0835-4275-99c3-3e780ac816fd', 'pay', 1, 0, '\x636861726765640a');
INSERT INTO perdure.migrations VALUES ('0001_initial.sql', '2026-12-31 12:26:04.266899+00');
INSERT INTO perdure.migrations VALUES ('0002_doubt.sql', '2026-12-31 12:26:04.266899+00');
INSERT INTO perdure.run_index VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 1, 'shop-uid', '2026-12-31 12:26:04.562224+00', 'finished', '{}', '{}', '{}', '{workflow:flow}');
INSERT INTO perdure.run_index VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 2, 'shop-uid', '2026-12-31 12:26:04.942285+00', 'waiting', '{}', '{}', '{}', '{workflow:approval}');
INSERT INTO perdure.run_index VALUES ('0e5742f2-e406-4f17-a43f-7b20afec2994', 3, 'shop-uid', '2026-12-31 12:26:05.018697+00', 'held', '{}', '{}', '{}', '{workflow:approval}');
INSERT INTO perdure.run_index VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 5, 'shop-uid', '2026-12-31 12:26:05.102619+00', 'child-b6544f262f08', '{}', '{}', '{}', '{workflow:child,phase:FAILED,"phase:FAILED workflow:child"}');
INSERT INTO perdure.run_index VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 4, 'shop-uid', '2026-12-31 12:26:05.057047+00', 'dead', '{}', '{}', '{}', '{workflow:flow,phase:FAILED,"phase:FAILED workflow:flow"}');
INSERT INTO perdure.run_index VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 6, 'shop-uid', '2026-12-31 12:26:05.243698+00', 'undoing', '{}', '{}', '{}', '{workflow:flow}');
INSERT INTO perdure.runs OVERRIDING SYSTEM VALUE VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 'shop', 'finished', 'flow', 2, '2026-12-31 12:26:04.562224+00', NULL, NULL, NULL, false, '{}', 20, 'SUCCEEDED', '{"SUCCEEDED": 3}', NULL, false, false, false, NULL, NULL, '2026-12-31 12:26:04.593755+00', '2026-12-31 12:26:04.870284+00', 1, 'shop-uid', 'operator', 'null', NULL, NULL, NULL, false, false, '-1 days +23:59:59', '-1 days +23:59:59', NULL, 9, 0, false, false, false, NULL, 0, false, '-1 days +23:59:59', true, false);
INSERT INTO perdure.runs OVERRIDING SYSTEM VALUE VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 'shop', 'waiting', 'approval', 2, '2026-12-31 12:26:04.942285+00', NULL, NULL, '{"key": "approval", "limit": 1, "policy": "Queue"}', false, '{}', 8, 'RUNNING', '{"PENDING": 1, "WAITING": 1}', NULL, false, false, false, NULL, NULL, '2026-12-31 12:26:04.973472+00', NULL, 2, 'shop-uid', 'operator', 'null', NULL, NULL, NULL, false, false, '-1 days +23:59:59', '-1 days +23:59:59', NULL, 3, 0, false, false, false, NULL, 0, false, '-1 days +23:59:59', true, false);
INSERT INTO perdure.runs OVERRIDING SYSTEM VALUE VALUES ('0e5742f2-e406-4f17-a43f-7b20afec2994', 'shop', 'held', 'approval', 2, '2026-12-31 12:26:05.018697+00', NULL, NULL, '{"key": "approval", "limit": 1, "policy": "Queue"}', true, '{}', 2, 'CREATED', '{"PENDING": 2}', NULL, false, false, false, NULL, NULL, NULL, NULL, 3, 'shop-uid', 'operator', 'null', NULL, NULL, NULL, false, false, '-1 days +23:59:59', '-1 days +23:59:59', NULL, 2, 0, false, false, false, NULL, 0, false, '-1 days +23:59:59', true, false);
INSERT INTO perdure.runs OVERRIDING SYSTEM VALUE VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 'shop', 'dead', 'flow', 2, '2026-12-31 12:26:05.057047+00', NULL, NULL, NULL, false, '{}', 18, 'FAILED', '{"DEAD": 1, "SUCCEEDED": 2}', 'FAILED', false, true, false, 'task "c" failed: run "child-b6544f262f08" ended as FAILED: task "pay" failed: it broke', NULL, '2026-12-31 12:26:05.062889+00', '2026-12-31 12:26:05.20954+00', 4, 'shop-uid', 'operator', 'null', NULL, NULL, NULL, false, false, '-1 days +23:59:59', '-1 days +23:59:59', NULL, 3, 0, false, false, false, NULL, 0, false, '-1 days +23:59:59', true, false);
INSERT INTO perdure.runs OVERRIDING SYSTEM VALUE VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 'shop', 'child-b6544f262f08', 'child', 2, '2026-12-31 12:26:05.102619+00', NULL, 'bf8188c5-b627-4b07-91a2-3c103d46696b', NULL, false, '{}', 12, 'FAILED', '{"DEAD": 1}', 'FAILED', false, false, false, 'task "pay" failed: it broke', NULL, '2026-12-31 12:26:05.141262+00', '2026-12-31 12:26:05.172072+00', 5, 'shop-uid', 'operator', 'null', NULL, NULL, NULL, false, false, '-1 days +23:59:59', '-1 days +23:59:59', NULL, 7, 0, false, false, false, NULL, 0, false, '-1 days +23:59:59', true, true);
INSERT INTO perdure.runs OVERRIDING SYSTEM VALUE VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 'shop', 'undoing', 'flow', 2, '2026-12-31 12:26:05.243698+00', NULL, NULL, NULL, false, '{}', 11, 'RUNNING', '{"DEAD": 1, "READY": 1, "SUCCEEDED": 1}', 'FAILED', false, false, false, 'no room', '2036-12-28 12:26:05.32429+00', '2026-12-31 12:26:05.279357+00', NULL, 6, 'shop-uid', 'operator', 'null', NULL, NULL, NULL, false, false, '-1 days +23:59:59', '-1 days +23:59:59', '2036-12-28 12:26:05.32429+00', 5, 4611686018427387904, true, false, false, NULL, 0, true, '-1 days +23:59:59', false, false);
INSERT INTO perdure.tasks VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 'each[0].x', 1, 'each[0]', 'SUCCEEDED', 1, 0, 0, 1, NULL, NULL, false, 'pure/e0da2e828eba59cba68de55de236dfa90390286168aba205d31df8b295d52a8e', 'finished-each-0-x-3d2e9cf05cad08', NULL, NULL, 8, 11, '2026-12-31 12:26:04.593755+00', '2026-12-31 12:26:04.737901+00', '2026-12-31 12:26:04.748171+00', NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 'each[1].x', 2, 'each[1]', 'SUCCEEDED', 1, 0, 0, 1, NULL, NULL, false, 'pure/b57fd2b484c63c5847781e8ce445966f093fb48dcacd4944684355b49f49c3ac', 'finished-each-1-x-5079596c41eada', NULL, NULL, 14, 17, '2026-12-31 12:26:04.748171+00', '2026-12-31 12:26:04.847069+00', '2026-12-31 12:26:04.854908+00', NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('b7c1faf5-1f32-4af4-9e28-4f1ae80bd16e', 'each', 0, '', 'SUCCEEDED', 1, 0, 0, 1, NULL, NULL, false, NULL, NULL, NULL, NULL, 3, 19, '2026-12-31 12:26:04.593755+00', '2026-12-31 12:26:04.593755+00', '2026-12-31 12:26:04.854908+00', NULL, NULL, NULL, NULL, false, '{"open": 0, "size": 2, "begun": 2, "reach": 0, "failed": 0, "isStopped": false, "isReversed": false, "maxFailures": 0}', 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 'then', 1, '', 'PENDING', 0, 0, 0, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('f0300628-e3ab-40a4-8098-d97602b6e210', 'approve', 0, '', 'WAITING', 1, 0, 0, 1, NULL, NULL, false, NULL, NULL, NULL, NULL, 5, NULL, '2026-12-31 12:26:04.973472+00', '2026-12-31 12:26:04.973472+00', NULL, NULL, NULL, 'go', NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('0e5742f2-e406-4f17-a43f-7b20afec2994', 'approve', 0, '', 'PENDING', 0, 0, 0, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('0e5742f2-e406-4f17-a43f-7b20afec2994', 'then', 1, '', 'PENDING', 0, 0, 0, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 'first', 0, '', 'SUCCEEDED', 1, 0, 0, 1, NULL, NULL, false, NULL, NULL, NULL, NULL, 3, 6, '2026-12-31 12:26:05.062889+00', '2026-12-31 12:26:05.062889+00', '2026-12-31 12:26:05.062889+00', NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('8abfdcdc-0835-4275-99c3-3e780ac816fd', 'pay', 0, '', 'DEAD', 1, 1, 0, 1, NULL, NULL, false, NULL, 'child-b6544f262f08-pay-fb5c8220211ce4', 'it broke', NULL, 3, NULL, '2026-12-31 12:26:05.108282+00', '2026-12-31 12:26:05.141262+00', '2026-12-31 12:26:05.172072+00', NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, 9, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 'c', 1, '', 'DEAD', 1, 1, 0, 1, NULL, NULL, false, NULL, NULL, 'run "child-b6544f262f08" ended as FAILED: task "pay" failed: it broke', NULL, 7, NULL, '2026-12-31 12:26:05.062889+00', '2026-12-31 12:26:05.062889+00', '2026-12-31 12:26:05.20954+00', NULL, NULL, NULL, 'child-b6544f262f08', false, NULL, 'shop-uid', false, 0, 11, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('bf8188c5-b627-4b07-91a2-3c103d46696b', 'tidy', 2, '', 'SUCCEEDED', 1, 0, 0, 1, NULL, NULL, false, NULL, NULL, NULL, NULL, 15, 17, '2026-12-31 12:26:05.20954+00', '2026-12-31 12:26:05.20954+00', '2026-12-31 12:26:05.20954+00', NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 'book', 0, '', 'SUCCEEDED', 1, 0, 0, 1, NULL, NULL, false, NULL, 'undoing-book-af990b3b73ca4f', NULL, NULL, 3, 7, '2026-12-31 12:26:05.250937+00', '2026-12-31 12:26:05.279357+00', '2026-12-31 12:26:05.32429+00', NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, '{"ticket": {"name": "ticket", "size": 6, "sha256": "c149c481eae87efd166fd6a0c42cefd5d78a92b7589d9643afc0ea51373b8ca4"}}', NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 'full', 1, '', 'DEAD', 0, 0, 0, 0, NULL, NULL, false, NULL, NULL, 'no room', NULL, NULL, NULL, NULL, NULL, '2026-12-31 12:26:05.32429+00', NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tasks VALUES ('19546bee-4da9-4f15-9f3e-ba768b5b05c4', 'book/undo', 2, '', 'READY', 0, 0, 0, 1, NULL, NULL, false, NULL, NULL, NULL, NULL, 11, NULL, '2026-12-31 12:26:05.32429+00', NULL, NULL, NULL, NULL, NULL, NULL, false, NULL, 'shop-uid', false, 0, NULL, NULL, false, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO perdure.tickets OVERRIDING SYSTEM VALUE VALUES (1, 'shop-uid/run/approval', 'f0300628-e3ab-40a4-8098-d97602b6e210', '', 0, '{"key": "approval", "limit": 1, "policy": "Queue"}', true, 0, true);
INSERT INTO perdure.tickets OVERRIDING SYSTEM VALUE VALUES (3, 'shop-uid/run/approval', '0e5742f2-e406-4f17-a43f-7b20afec2994', '', 0, '{"key": "approval", "limit": 1, "policy": "Queue"}', true, NULL, false);
INSERT INTO perdure.uploads VALUES ('a25eab53ac25fe25c7ca819faa93ad5e', 'shop-uid', 'postgres', 1048576, 'J2qz2zsh4XmbHZlvy9Swc4JBnP6gTMgN', 2054, '2026-12-31 12:26:05.305285+00', true, NULL);
INSERT INTO perdure.workers VALUES ('e88cf297ae304ecaf88cdf60b1051b17', 'operator', 'shop', 'shop-uid', 'finished-each-0-x-3d2e9cf05cad08', 'n', NULL, 'HEALTHY', false, '2026-12-31 12:26:04.717193+00', '2026-12-31 12:26:04.717193+00', '00:00:00.221367');
INSERT INTO perdure.workers VALUES ('a724332657743082899340f26265fa12', 'operator', 'shop', 'shop-uid', 'finished-each-1-x-5079596c41eada', 'n', NULL, 'HEALTHY', false, '2026-12-31 12:26:04.832727+00', '2026-12-31 12:26:04.832727+00', '00:00:00.336901');
INSERT INTO perdure.workers VALUES ('ca136cad324bb36711833a94ddc9434c', 'operator', 'shop', 'shop-uid', 'child-b6544f262f08-pay-fb5c8220211ce4', 'n', NULL, 'HEALTHY', false, '2026-12-31 12:26:05.134545+00', '2026-12-31 12:26:05.134545+00', '00:00:00.638719');
INSERT INTO perdure.workers VALUES ('f6a540bd897d6b1c3171ca775fe34ab9', 'operator', 'shop', 'shop-uid', 'undoing-book-af990b3b73ca4f', 'n', NULL, 'HEALTHY', false, '2026-12-31 12:26:05.271422+00', '2026-12-31 12:26:05.271422+00', '00:00:00.775596');
SELECT pg_catalog.setval('perdure.dead_letters_number_seq', 2, true);
SELECT pg_catalog.setval('perdure.file_holds_id_seq', 2, true);
SELECT pg_catalog.setval('perdure.launches_id_seq', 15, true);
SELECT pg_catalog.setval('perdure.logs_id_seq', 1, true);
SELECT pg_catalog.setval('perdure.runs_id_seq', 6, true);
SELECT pg_catalog.setval('perdure.tickets_id_seq', 3, true);
ALTER TABLE ONLY perdure.children
    ADD CONSTRAINT children_pkey PRIMARY KEY (run, name);
ALTER TABLE ONLY perdure.dead_letters
    ADD CONSTRAINT dead_letters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY perdure.dead_letters
    ADD CONSTRAINT dead_letters_run_task_key UNIQUE (run, task);
ALTER TABLE ONLY perdure.drivers
    ADD CONSTRAINT drivers_pkey PRIMARY KEY (name);
ALTER TABLE ONLY perdure.effects
    ADD CONSTRAINT effects_pkey PRIMARY KEY (run, task, key);
ALTER TABLE ONLY perdure.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY perdure.events_0
    ADD CONSTRAINT events_0_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY perdure.events_1
    ADD CONSTRAINT events_1_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY perdure.events_2
    ADD CONSTRAINT events_2_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY perdure.events_3
    ADD CONSTRAINT events_3_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY perdure.events_4
    ADD CONSTRAINT events_4_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY perdure.events_5
    ADD CONSTRAINT events_5_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY perdure.events_6
    ADD CONSTRAINT events_6_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY perdure.events_7
    ADD CONSTRAINT events_7_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY perdure.file_holds
    ADD CONSTRAINT file_holds_pkey PRIMARY KEY (id);
ALTER TABLE ONLY perdure.file_holds
    ADD CONSTRAINT file_holds_run_sha256_key UNIQUE (run, sha256);
ALTER TABLE ONLY perdure.file_parts
    ADD CONSTRAINT file_parts_pkey PRIMARY KEY (upload, number);
ALTER TABLE ONLY perdure.file_usage
    ADD CONSTRAINT file_usage_pkey PRIMARY KEY (tenant);
ALTER TABLE ONLY perdure.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (tenant, sha256);
ALTER TABLE ONLY perdure.files
    ADD CONSTRAINT files_upload_key UNIQUE (upload);
ALTER TABLE ONLY perdure.iterations
    ADD CONSTRAINT iterations_pkey PRIMARY KEY (run, loop, index);
ALTER TABLE ONLY perdure.landings
    ADD CONSTRAINT landings_pkey PRIMARY KEY (run, seq);
ALTER TABLE ONLY perdure.launches
    ADD CONSTRAINT launches_pkey PRIMARY KEY (name);
ALTER TABLE ONLY perdure.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (token);
ALTER TABLE ONLY perdure.leases
    ADD CONSTRAINT leases_run_task_attempt_key UNIQUE (run, task, attempt);
ALTER TABLE ONLY perdure.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (run, task, attempt, "position");
ALTER TABLE ONLY perdure.logs_0
    ADD CONSTRAINT logs_0_pkey PRIMARY KEY (run, task, attempt, "position");
ALTER TABLE ONLY perdure.logs_1
    ADD CONSTRAINT logs_1_pkey PRIMARY KEY (run, task, attempt, "position");
ALTER TABLE ONLY perdure.logs_2
    ADD CONSTRAINT logs_2_pkey PRIMARY KEY (run, task, attempt, "position");
ALTER TABLE ONLY perdure.logs_3
    ADD CONSTRAINT logs_3_pkey PRIMARY KEY (run, task, attempt, "position");
ALTER TABLE ONLY perdure.logs_4
    ADD CONSTRAINT logs_4_pkey PRIMARY KEY (run, task, attempt, "position");
ALTER TABLE ONLY perdure.logs_5
    ADD CONSTRAINT logs_5_pkey PRIMARY KEY (run, task, attempt, "position");
ALTER TABLE ONLY perdure.logs_6
    ADD CONSTRAINT logs_6_pkey PRIMARY KEY (run, task, attempt, "position");
ALTER TABLE ONLY perdure.logs_7
    ADD CONSTRAINT logs_7_pkey PRIMARY KEY (run, task, attempt, "position");
ALTER TABLE ONLY perdure.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (name);
ALTER TABLE ONLY perdure.pools
    ADD CONSTRAINT pools_pkey PRIMARY KEY (namespace_uid, name);
ALTER TABLE ONLY perdure.run_index
    ADD CONSTRAINT run_index_pkey PRIMARY KEY (run);
ALTER TABLE ONLY perdure.runs
    ADD CONSTRAINT runs_origin_key_key UNIQUE (origin_key);
ALTER TABLE ONLY perdure.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (uid);
ALTER TABLE ONLY perdure.signals
    ADD CONSTRAINT signals_pkey PRIMARY KEY (run, name);
ALTER TABLE ONLY perdure.submissions
    ADD CONSTRAINT submissions_pkey PRIMARY KEY (token);
ALTER TABLE ONLY perdure.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (run, name);
ALTER TABLE ONLY perdure.tasks
    ADD CONSTRAINT tasks_run_position_key UNIQUE (run, "position");
ALTER TABLE ONLY perdure.tickets
    ADD CONSTRAINT tickets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY perdure.tickets
    ADD CONSTRAINT tickets_queue_slot_key UNIQUE (queue, slot);
ALTER TABLE ONLY perdure.tickets
    ADD CONSTRAINT tickets_run_task_launch_key UNIQUE (run, task, launch);
ALTER TABLE ONLY perdure.turns
    ADD CONSTRAINT turns_pkey PRIMARY KEY (run, task, launch);
ALTER TABLE ONLY perdure.uploads
    ADD CONSTRAINT uploads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY perdure.verdicts
    ADD CONSTRAINT verdicts_pkey PRIMARY KEY (run);
ALTER TABLE ONLY perdure.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (id);
CREATE INDEX children_by_uid ON perdure.children USING btree (child);
CREATE INDEX children_of_tasks ON perdure.children USING btree (run, task);
CREATE INDEX children_to_make ON perdure.children USING btree (not_before, seq) WHERE ((child IS NULL) AND (NOT is_settled));
CREATE INDEX children_unsettled ON perdure.children USING btree (run) WHERE (NOT is_settled);
CREATE INDEX children_watched ON perdure.children USING btree (run) WHERE (is_watched AND (NOT is_settled));
CREATE INDEX dead_letters_by_age ON perdure.dead_letters USING btree (namespace_uid, number);
CREATE INDEX dead_letters_in_doubt ON perdure.dead_letters USING btree (run, number) WHERE outcome_unknown;
CREATE INDEX dead_letters_of_undos ON perdure.dead_letters USING btree (run, number) WHERE (task ~~ '%/undo'::text);
CREATE INDEX dead_letters_pending ON perdure.dead_letters USING btree (namespace_uid, number) WHERE (status = 'PENDING'::text);
CREATE INDEX events_of_faults ON ONLY perdure.events USING btree (run, task) WHERE (type = 'FAULT_INJECTED'::text);
CREATE INDEX events_0_run_task_idx ON perdure.events_0 USING btree (run, task) WHERE (type = 'FAULT_INJECTED'::text);
CREATE INDEX events_of_setbacks ON ONLY perdure.events USING btree (run, task) WHERE perdure.is_a_setback(type, data);
CREATE INDEX events_0_run_task_idx1 ON perdure.events_0 USING btree (run, task) WHERE perdure.is_a_setback(type, data);
CREATE INDEX events_of_tasks ON ONLY perdure.events USING btree (run, task, seq) WHERE (NOT starts_with(type, 'ITERATION'::text));
CREATE INDEX events_0_run_task_seq_idx ON perdure.events_0 USING btree (run, task, seq) WHERE (NOT starts_with(type, 'ITERATION'::text));
CREATE INDEX events_1_run_task_idx ON perdure.events_1 USING btree (run, task) WHERE (type = 'FAULT_INJECTED'::text);
CREATE INDEX events_1_run_task_idx1 ON perdure.events_1 USING btree (run, task) WHERE perdure.is_a_setback(type, data);
CREATE INDEX events_1_run_task_seq_idx ON perdure.events_1 USING btree (run, task, seq) WHERE (NOT starts_with(type, 'ITERATION'::text));
CREATE INDEX events_2_run_task_idx ON perdure.events_2 USING btree (run, task) WHERE (type = 'FAULT_INJECTED'::text);
CREATE INDEX events_2_run_task_idx1 ON perdure.events_2 USING btree (run, task) WHERE perdure.is_a_setback(type, data);
CREATE INDEX events_2_run_task_seq_idx ON perdure.events_2 USING btree (run, task, seq) WHERE (NOT starts_with(type, 'ITERATION'::text));
CREATE INDEX events_3_run_task_idx ON perdure.events_3 USING btree (run, task) WHERE (type = 'FAULT_INJECTED'::text);
CREATE INDEX events_3_run_task_idx1 ON perdure.events_3 USING btree (run, task) WHERE perdure.is_a_setback(type, data);
CREATE INDEX events_3_run_task_seq_idx ON perdure.events_3 USING btree (run, task, seq) WHERE (NOT starts_with(type, 'ITERATION'::text));
CREATE INDEX events_4_run_task_idx ON perdure.events_4 USING btree (run, task) WHERE (type = 'FAULT_INJECTED'::text);
CREATE INDEX events_4_run_task_idx1 ON perdure.events_4 USING btree (run, task) WHERE perdure.is_a_setback(type, data);
CREATE INDEX events_4_run_task_seq_idx ON perdure.events_4 USING btree (run, task, seq) WHERE (NOT starts_with(type, 'ITERATION'::text));
CREATE INDEX events_5_run_task_idx ON perdure.events_5 USING btree (run, task) WHERE (type = 'FAULT_INJECTED'::text);
CREATE INDEX events_5_run_task_idx1 ON perdure.events_5 USING btree (run, task) WHERE perdure.is_a_setback(type, data);
CREATE INDEX events_5_run_task_seq_idx ON perdure.events_5 USING btree (run, task, seq) WHERE (NOT starts_with(type, 'ITERATION'::text));
CREATE INDEX events_6_run_task_idx ON perdure.events_6 USING btree (run, task) WHERE (type = 'FAULT_INJECTED'::text);
CREATE INDEX events_6_run_task_idx1 ON perdure.events_6 USING btree (run, task) WHERE perdure.is_a_setback(type, data);
CREATE INDEX events_6_run_task_seq_idx ON perdure.events_6 USING btree (run, task, seq) WHERE (NOT starts_with(type, 'ITERATION'::text));
CREATE INDEX events_7_run_task_idx ON perdure.events_7 USING btree (run, task) WHERE (type = 'FAULT_INJECTED'::text);
CREATE INDEX events_7_run_task_idx1 ON perdure.events_7 USING btree (run, task) WHERE perdure.is_a_setback(type, data);
CREATE INDEX events_7_run_task_seq_idx ON perdure.events_7 USING btree (run, task, seq) WHERE (NOT starts_with(type, 'ITERATION'::text));
CREATE INDEX file_holds_by_file ON perdure.file_holds USING btree (tenant, sha256, until);
CREATE INDEX file_holds_of_no_run ON perdure.file_holds USING btree (COALESCE(until, '-infinity'::timestamp with time zone)) WHERE (run IS NULL);
CREATE INDEX iterations_under_way ON perdure.iterations USING btree (run) WHERE (status = 'RUNNING'::text);
CREATE INDEX landings_requested ON perdure.landings USING btree (requested_at) WHERE ((landed_at IS NULL) AND (error IS NULL));
CREATE INDEX launches_ahead ON perdure.launches USING btree (driver, is_created, not_before) WHERE (is_ahead AND (NOT is_ready));
CREATE INDEX launches_created ON perdure.launches USING btree (driver, namespace) WHERE is_created;
CREATE INDEX launches_of_task ON perdure.launches USING btree (run, task);
CREATE INDEX launches_to_create ON perdure.launches USING btree (driver, namespace, not_before, id) WHERE (is_ready AND (NOT is_created));
CREATE INDEX leases_expired ON perdure.leases USING btree (last_heartbeat) WHERE (ended_by = 'TASK_LEASE_EXPIRED'::text);
CREATE INDEX leases_held ON perdure.leases USING btree (worker) WHERE (ended_by IS NULL);
CREATE INDEX logs_in_order ON ONLY perdure.logs USING btree (run, id);
CREATE INDEX logs_0_run_id_idx ON perdure.logs_0 USING btree (run, id);
CREATE INDEX logs_1_run_id_idx ON perdure.logs_1 USING btree (run, id);
CREATE INDEX logs_2_run_id_idx ON perdure.logs_2 USING btree (run, id);
CREATE INDEX logs_3_run_id_idx ON perdure.logs_3 USING btree (run, id);
CREATE INDEX logs_4_run_id_idx ON perdure.logs_4 USING btree (run, id);
CREATE INDEX logs_5_run_id_idx ON perdure.logs_5 USING btree (run, id);
CREATE INDEX logs_6_run_id_idx ON perdure.logs_6 USING btree (run, id);
CREATE INDEX logs_7_run_id_idx ON perdure.logs_7 USING btree (run, id);
CREATE UNIQUE INDEX names_without_objects ON perdure.runs USING btree (namespace_uid, name) WHERE (NOT has_object);
CREATE UNIQUE INDEX one_lease_per_task ON perdure.leases USING btree (run, task) WHERE (ended_by IS NULL);
CREATE INDEX run_index_by_key ON perdure.run_index USING gin (perdure.search_keys(perdure.block_of(id), namespace_uid, name, terms) COLLATE "C") WITH (fastupdate=off);
CREATE INDEX run_index_by_time ON perdure.run_index USING btree (namespace_uid, created_at) INCLUDE (id);
CREATE INDEX runs_by_age ON perdure.runs USING btree (namespace_uid, id);
CREATE INDEX runs_by_name ON perdure.runs USING btree (namespace_uid, name, id);
CREATE INDEX runs_by_phase ON perdure.runs USING btree (namespace_uid, phase, id);
CREATE INDEX runs_by_tick ON perdure.runs USING btree (origin_key COLLATE "C") WHERE starts_with(origin_key, 'trigger/'::text);
CREATE INDEX runs_by_workflow ON perdure.runs USING btree (namespace_uid, workflow, id);
CREATE INDEX runs_of_scenarios ON perdure.runs USING btree (namespace_uid, id) WHERE (scenario IS NOT NULL);
CREATE INDEX runs_resuming ON perdure.runs USING btree (resumes) WHERE (resumes IS NOT NULL);
CREATE INDEX runs_succeeded ON perdure.runs USING btree (namespace, workflow, finished_at) WHERE (phase = 'SUCCEEDED'::text);
CREATE INDEX runs_to_collect ON perdure.runs USING btree (finished_at) WHERE ((parent IS NOT NULL) AND (finished_at IS NOT NULL) AND (NOT is_collected));
CREATE INDEX runs_to_dispose_of ON perdure.runs USING btree (keep_run, keep_journal, finished_at) WHERE (is_disposable AND (finished_at IS NOT NULL));
CREATE INDEX runs_to_publish ON perdure.runs USING btree (driver, ((finished_at IS NOT NULL)), published_at NULLS FIRST, id) WHERE (published < revision);
CREATE INDEX runs_to_remove ON perdure.runs USING btree (keep_journal, finished_at) WHERE ((finished_at IS NOT NULL) AND (resumes IS NULL));
CREATE INDEX runs_to_wake ON perdure.runs USING btree (driver, wake_at) WHERE (wake_at IS NOT NULL);
CREATE INDEX runs_unfinished ON perdure.runs USING btree (driver) WHERE (finished_at IS NULL);
CREATE INDEX runs_with_files ON perdure.runs USING btree (keep_files, finished_at) WHERE (has_files AND (finished_at IS NOT NULL));
CREATE INDEX submissions_by_age ON perdure.submissions USING btree (created_at);
CREATE INDEX tasks_awaiting_a_pool ON perdure.tasks USING btree (tenant, pool, ready_at) WHERE ((status = 'READY'::text) AND (pool IS NOT NULL) AND (NOT is_held));
CREATE INDEX tasks_by_signal ON perdure.tasks USING btree (run, signal) WHERE (signal IS NOT NULL);
CREATE INDEX tasks_cached ON perdure.tasks USING btree (tenant, cache_key, finished_at) WHERE (cache_key IS NOT NULL);
CREATE INDEX tasks_in_scope ON perdure.tasks USING btree (run, scope);
CREATE INDEX tasks_notable ON perdure.tasks USING btree (run, "position") WHERE (status <> ALL (ARRAY['PENDING'::text, 'SUCCEEDED'::text, 'SKIPPED'::text, 'CANCELLED'::text]));
CREATE INDEX tasks_that_undo ON perdure.tasks USING btree (run) WHERE (name ~~ '%/undo'::text);
CREATE INDEX tasks_throttled ON perdure.tasks USING btree (tenant, ((rate ->> 'key'::text)), ready_at, "position") WHERE (is_throttled AND (status = 'READY'::text));
CREATE INDEX tasks_with_files ON perdure.tasks USING btree (run, "position") WHERE (files IS NOT NULL);
CREATE INDEX tickets_impatient ON perdure.tickets USING btree (queue, id) WHERE ((NOT is_admitted) AND (NOT is_patient));
CREATE INDEX tickets_waiting ON perdure.tickets USING btree (queue, id) WHERE (NOT is_admitted);
CREATE INDEX turns_by_end ON perdure.turns USING btree (counts_until);
CREATE INDEX turns_by_key ON perdure.turns USING btree (tenant, key);
CREATE INDEX uploads_not_stored ON perdure.uploads USING btree (sweep_at) WHERE (NOT is_stored);
CREATE INDEX verdicts_open ON perdure.verdicts USING btree (run) WHERE (phase = 'RUNNING'::text);
CREATE INDEX workers_by_age ON perdure.workers USING btree (namespace_uid, registered_at, id);
CREATE INDEX workers_by_name ON perdure.workers USING btree (name);
CREATE INDEX workers_not_stopped ON perdure.workers USING btree (driver) WHERE (status <> 'STOPPED'::text);
ALTER INDEX perdure.events_pkey ATTACH PARTITION perdure.events_0_pkey;
ALTER INDEX perdure.events_of_faults ATTACH PARTITION perdure.events_0_run_task_idx;
ALTER INDEX perdure.events_of_setbacks ATTACH PARTITION perdure.events_0_run_task_idx1;
ALTER INDEX perdure.events_of_tasks ATTACH PARTITION perdure.events_0_run_task_seq_idx;
ALTER INDEX perdure.events_pkey ATTACH PARTITION perdure.events_1_pkey;
ALTER INDEX perdure.events_of_faults ATTACH PARTITION perdure.events_1_run_task_idx;
ALTER INDEX perdure.events_of_setbacks ATTACH PARTITION perdure.events_1_run_task_idx1;
ALTER INDEX perdure.events_of_tasks ATTACH PARTITION perdure.events_1_run_task_seq_idx;
ALTER INDEX perdure.events_pkey ATTACH PARTITION perdure.events_2_pkey;
ALTER INDEX perdure.events_of_faults ATTACH PARTITION perdure.events_2_run_task_idx;
ALTER INDEX perdure.events_of_setbacks ATTACH PARTITION perdure.events_2_run_task_idx1;
ALTER INDEX perdure.events_of_tasks ATTACH PARTITION perdure.events_2_run_task_seq_idx;
ALTER INDEX perdure.events_pkey ATTACH PARTITION perdure.events_3_pkey;
ALTER INDEX perdure.events_of_faults ATTACH PARTITION perdure.events_3_run_task_idx;
ALTER INDEX perdure.events_of_setbacks ATTACH PARTITION perdure.events_3_run_task_idx1;
ALTER INDEX perdure.events_of_tasks ATTACH PARTITION perdure.events_3_run_task_seq_idx;
ALTER INDEX perdure.events_pkey ATTACH PARTITION perdure.events_4_pkey;
ALTER INDEX perdure.events_of_faults ATTACH PARTITION perdure.events_4_run_task_idx;
ALTER INDEX perdure.events_of_setbacks ATTACH PARTITION perdure.events_4_run_task_idx1;
ALTER INDEX perdure.events_of_tasks ATTACH PARTITION perdure.events_4_run_task_seq_idx;
ALTER INDEX perdure.events_pkey ATTACH PARTITION perdure.events_5_pkey;
ALTER INDEX perdure.events_of_faults ATTACH PARTITION perdure.events_5_run_task_idx;
ALTER INDEX perdure.events_of_setbacks ATTACH PARTITION perdure.events_5_run_task_idx1;
ALTER INDEX perdure.events_of_tasks ATTACH PARTITION perdure.events_5_run_task_seq_idx;
ALTER INDEX perdure.events_pkey ATTACH PARTITION perdure.events_6_pkey;
ALTER INDEX perdure.events_of_faults ATTACH PARTITION perdure.events_6_run_task_idx;
ALTER INDEX perdure.events_of_setbacks ATTACH PARTITION perdure.events_6_run_task_idx1;
ALTER INDEX perdure.events_of_tasks ATTACH PARTITION perdure.events_6_run_task_seq_idx;
ALTER INDEX perdure.events_pkey ATTACH PARTITION perdure.events_7_pkey;
ALTER INDEX perdure.events_of_faults ATTACH PARTITION perdure.events_7_run_task_idx;
ALTER INDEX perdure.events_of_setbacks ATTACH PARTITION perdure.events_7_run_task_idx1;
ALTER INDEX perdure.events_of_tasks ATTACH PARTITION perdure.events_7_run_task_seq_idx;
ALTER INDEX perdure.logs_pkey ATTACH PARTITION perdure.logs_0_pkey;
ALTER INDEX perdure.logs_in_order ATTACH PARTITION perdure.logs_0_run_id_idx;
ALTER INDEX perdure.logs_pkey ATTACH PARTITION perdure.logs_1_pkey;
ALTER INDEX perdure.logs_in_order ATTACH PARTITION perdure.logs_1_run_id_idx;
ALTER INDEX perdure.logs_pkey ATTACH PARTITION perdure.logs_2_pkey;
ALTER INDEX perdure.logs_in_order ATTACH PARTITION perdure.logs_2_run_id_idx;
ALTER INDEX perdure.logs_pkey ATTACH PARTITION perdure.logs_3_pkey;
ALTER INDEX perdure.logs_in_order ATTACH PARTITION perdure.logs_3_run_id_idx;
ALTER INDEX perdure.logs_pkey ATTACH PARTITION perdure.logs_4_pkey;
ALTER INDEX perdure.logs_in_order ATTACH PARTITION perdure.logs_4_run_id_idx;
ALTER INDEX perdure.logs_pkey ATTACH PARTITION perdure.logs_5_pkey;
ALTER INDEX perdure.logs_in_order ATTACH PARTITION perdure.logs_5_run_id_idx;
ALTER INDEX perdure.logs_pkey ATTACH PARTITION perdure.logs_6_pkey;
ALTER INDEX perdure.logs_in_order ATTACH PARTITION perdure.logs_6_run_id_idx;
ALTER INDEX perdure.logs_pkey ATTACH PARTITION perdure.logs_7_pkey;
ALTER INDEX perdure.logs_in_order ATTACH PARTITION perdure.logs_7_run_id_idx;
CREATE TRIGGER append_only BEFORE DELETE OR UPDATE ON perdure.events FOR EACH ROW EXECUTE FUNCTION perdure.refuse_change();
CREATE TRIGGER gapless_and_sealed AFTER INSERT ON perdure.events REFERENCING NEW TABLE AS appended FOR EACH STATEMENT EXECUTE FUNCTION perdure.check_append();
CREATE TRIGGER index_a_bad_ending AFTER UPDATE OF phase ON perdure.runs FOR EACH ROW WHEN (((new.phase <> old.phase) AND (new.phase = ANY (ARRAY['FAILED'::text, 'CANCELLED'::text])))) EXECUTE FUNCTION perdure.keep_the_index();
CREATE TRIGGER index_a_new_run AFTER INSERT ON perdure.runs FOR EACH ROW EXECUTE FUNCTION perdure.keep_the_index();
CREATE TRIGGER queue_a_launch BEFORE INSERT ON perdure.launches FOR EACH ROW EXECUTE FUNCTION perdure.queue_a_launch();
ALTER TABLE ONLY perdure.children
    ADD CONSTRAINT children_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.dead_letters
    ADD CONSTRAINT dead_letters_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.effects
    ADD CONSTRAINT effects_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE perdure.events
    ADD CONSTRAINT events_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.file_holds
    ADD CONSTRAINT file_holds_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE SET NULL;
ALTER TABLE ONLY perdure.file_holds
    ADD CONSTRAINT file_holds_tenant_sha256_fkey FOREIGN KEY (tenant, sha256) REFERENCES perdure.files(tenant, sha256);
ALTER TABLE ONLY perdure.file_parts
    ADD CONSTRAINT file_parts_upload_fkey FOREIGN KEY (upload) REFERENCES perdure.uploads(id) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.files
    ADD CONSTRAINT files_upload_fkey FOREIGN KEY (upload) REFERENCES perdure.uploads(id);
ALTER TABLE ONLY perdure.iterations
    ADD CONSTRAINT iterations_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.landings
    ADD CONSTRAINT landings_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.launches
    ADD CONSTRAINT launches_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.leases
    ADD CONSTRAINT leases_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE perdure.logs
    ADD CONSTRAINT logs_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.run_index
    ADD CONSTRAINT run_index_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.runs
    ADD CONSTRAINT runs_resumes_fkey FOREIGN KEY (resumes) REFERENCES perdure.runs(uid);
ALTER TABLE ONLY perdure.signals
    ADD CONSTRAINT signals_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.tasks
    ADD CONSTRAINT tasks_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.tickets
    ADD CONSTRAINT tickets_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
ALTER TABLE ONLY perdure.verdicts
    ADD CONSTRAINT verdicts_run_fkey FOREIGN KEY (run) REFERENCES perdure.runs(uid) ON DELETE CASCADE;
