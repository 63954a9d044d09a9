FROM python:3.12-slim

COPY requirements.txt /app/
RUN pip install --no-cache-dir --no-deps --root-user-action ignore -r /app/requirements.txt \
    && python -m compileall -q -x '/(site-packages|test|tests|lib2to3|idlelib)/' "$(python -c 'import os; print(os.path.dirname(os.__file__))')"

COPY perdure /app/perdure
RUN python -m compileall -q /app/perdure

ENV PYTHONPATH=/app
USER 65532:65532
ENTRYPOINT ["python", "-P", "-m", "perdure.app.operator"]
