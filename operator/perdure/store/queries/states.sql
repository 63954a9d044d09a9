-- name: run
SELECT * FROM perdure.runs WHERE uid = %(uid)s;

-- name: tasks
SELECT * FROM perdure.tasks WHERE run = %(uid)s ORDER BY position;

-- name: effects
SELECT * FROM perdure.effects WHERE run = %(uid)s;

-- name: effect
SELECT * FROM perdure.effects WHERE run = %(uid)s AND task = %(task)s AND key = %(key)s;
