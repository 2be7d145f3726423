# From the project's root: docker build -f deploy/Dockerfile -t truetally .
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY libs libs
COPY services services
RUN pip wheel --no-deps --wheel-dir /wheel . \
    && python -m venv --without-pip /opt/truetally \
    && pip --python /opt/truetally/bin/python install --constraint constraints.txt /wheel/*.whl

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home truetally
COPY --from=build /opt/truetally /opt/truetally
ENV PATH=/opt/truetally/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["truetally"]
CMD ["serve", "--host", "0.0.0.0"]
