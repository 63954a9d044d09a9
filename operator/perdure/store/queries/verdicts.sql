-- name: due
SELECT run FROM perdure.verdicts JOIN perdure.runs ON uid = run
WHERE verdicts.phase = 'RUNNING' AND finished_at IS NOT NULL AND driver = %(driver)s AND format <= %(format)s
LIMIT %(limit)s;

-- name: give
WITH given AS (
    UPDATE perdure.verdicts SET phase = %(phase)s, checks = %(checks)s::json, faults = %(faults)s::json
    WHERE run = %(uid)s AND phase = 'RUNNING' RETURNING run
), revised AS (
    UPDATE perdure.runs SET revision = revision + 1 FROM given WHERE uid = given.run RETURNING runs.*
)
-- The latest verdict of a Scenario and a seed takes the place of those before it.
SELECT perdure.set_attention(run_uid, run_uid = uid AND %(phase)s = 'FAILED')
FROM revised, LATERAL (
    SELECT uid AS run_uid
    UNION ALL
    SELECT run_uid FROM perdure.scenario_views
    WHERE (namespace_uid, name, phase) = (revised.namespace_uid, revised.scenario, 'FAILED') AND id < revised.id
      AND seed = (SELECT seed FROM perdure.verdicts WHERE run = uid)
) its;

-- name: of_run
SELECT views.*, faults FROM perdure.scenario_views views JOIN perdure.verdicts ON verdicts.run = run_uid
WHERE run_uid = %(uid)s;

-- name: page
SELECT * FROM perdure.scenario_views
WHERE namespace_uid = %(namespace_uid)s AND id < %(before)s
ORDER BY id DESC LIMIT %(limit)s;

-- name: checkpoints
SELECT task, count(*) FROM perdure.events WHERE run = %(uid)s AND type = 'CHECKPOINT_SAVED' GROUP BY task;

-- name: in_doubt
SELECT task FROM perdure.dead_letters WHERE run = %(uid)s AND outcome_unknown;
