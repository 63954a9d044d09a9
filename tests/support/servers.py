"""What a platform team brings along: certificates, and a PgBouncer."""

import contextlib
import os
import pathlib
import signal
import subprocess
import tempfile

from psycopg.conninfo import conninfo_to_dict

from tests.support.waiting import until


def certificate(folder, names, *options):
    """The keys of a TLS Secret, which are also left in the folder. It is its own authority."""
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "tls.key")
    about = ("-subj", "/CN=test", "-addext", f"subjectAltName={names}", "-days", "1")
    subprocess.run(["openssl", "req", "-x509", *key, *about, *options, "-out", "tls.crt"], cwd=folder, check=True)
    (folder / "ca.crt").write_bytes((folder / "tls.crt").read_bytes())
    return {name: (folder / name).read_text() for name in ("tls.crt", "tls.key", "ca.crt")}


@contextlib.contextmanager
def pgbouncer(database, host, port, *, within=(), sslmode="require"):
    """In transaction mode, and by default for TLS only. Yields its address and the file of its authority."""
    target = conninfo_to_dict(database)
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        certificate(folder, f"IP:{host}")
        (folder / "users").write_text('"perdure" "only-a-test"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\nperdure = host='{target['host']}' dbname={target['dbname']} user={target['user']}\n"
            f"[pgbouncer]\nlisten_addr = {host}\nlisten_port = {port}\nunix_socket_dir =\nlogfile = {folder}/log\n"
            f"pool_mode = transaction\ndefault_pool_size = 3\nauth_type = scram-sha-256\nauth_file = {folder}/users\n"
            f"client_tls_sslmode = {sslmode}\nclient_tls_cert_file = {folder}/tls.crt\n"
            f"client_tls_key_file = {folder}/tls.key\n"
        )
        # It refuses to be root, as Postgres does.
        as_nobody = ("unshare", "--user", "--map-user=65534", "--map-group=65534") if os.geteuid() == 0 else ()
        command = [*within, *as_nobody, "pgbouncer", "--quiet", folder / "pgbouncer.ini"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True) as process:
            try:
                until(lambda: (folder / "log").exists() and "process up" in (folder / "log").read_text())
                yield f"postgresql://perdure:only-a-test@{host}:{port}/perdure", folder / "ca.crt"
            finally:
                os.killpg(process.pid, signal.SIGKILL)
