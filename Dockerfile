FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /out/regate ./cmd/regate

# npm is needed only to fetch CodeGraph, which brings its own Node.
FROM node:22-bookworm-slim AS codegraph
COPY --from=build /out/regate /usr/local/bin/
RUN regate doctor --install --data /tmp/regate \
    && mv /tmp/regate/codegraph/*/node_modules/@colbymchenry/codegraph-* /opt/codegraph

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --no-log-init --uid 10001 --create-home regate && install -d -m 0700 -o regate /data /audit
COPY --from=codegraph /opt/codegraph /opt/codegraph
COPY --from=build /out/regate /usr/local/bin/
ENV REGATE_DATA_DIR=/data REGATE_LISTEN=0.0.0.0:7465 REGATE_CODEGRAPH_COMMAND=/opt/codegraph/bin/codegraph
USER 10001
VOLUME /data
EXPOSE 7465
ENTRYPOINT ["regate"]
CMD ["serve"]
