# From the repository's root: docker build -f infra/Dockerfile -t podledger:0.1.0 .
FROM python:3.11-bookworm AS build
WORKDIR /source
COPY .ci/constraints.txt pyproject.toml README.md ./
COPY services services
RUN python -m venv --without-pip /opt/podledger
# The versions that the tests ran with. gRPC is in, as nothing can be added to a read-only root.
RUN python -m pip --python /opt/podledger/bin/python install --no-cache-dir -c constraints.txt '.[grpc]'

FROM python:3.11-slim-bookworm
COPY --from=build /opt/podledger /opt/podledger
# The base image has no bytecode, and could not keep what each start would compile.
RUN python -m compileall -q -x '/test/|/lib2to3/' /usr/local/lib/python3.11
RUN install -d -o 65532 -g 65532 -m 700 /var/lib/podledger
# The state folder is the one writable place, so SQLite's temporary files go there too.
ENV PATH=/opt/podledger/bin:$PATH XDG_STATE_HOME=/var/lib TMPDIR=/var/lib/podledger
USER 65532:65532
VOLUME /var/lib/podledger
ENTRYPOINT ["podledger"]
CMD ["run"]
