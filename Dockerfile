FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 /var/lib/metricgate
COPY --from=build /src/target/release/metricgate /usr/local/bin/metricgate
USER 10001:10001
ENV METRICGATE_CONFIG=/etc/metricgate/metricgate.yaml
EXPOSE 8080
ENTRYPOINT ["metricgate"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
