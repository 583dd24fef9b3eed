FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -tags grpcnotrace -trimpath -ldflags='-s -w -funcalign=16' -o /out/gateway ./cmd/gateway

FROM alpine:3.22
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/gateway /usr/local/bin/
RUN install -d -o 65532 -g 65532 /var/lib/hopgate
# Every command finds routes.yaml here.
WORKDIR /etc/hopgate
USER 65532:65532
ENV GATEWAY_SERVER_LISTEN=:8080
EXPOSE 8080 9090
HEALTHCHECK --interval=10s --timeout=3s \
  CMD wget -q -Y off -O /dev/null "http://127.0.0.1:${GATEWAY_SERVER_LISTEN##*:}/healthz" || exit 1
ENTRYPOINT ["gateway"]
CMD ["serve"]
