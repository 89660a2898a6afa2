# One image holds the programs; a manifest picks one with its command.
# With --build-context build=DIR, that directory replaces the first stage. See docs/deploying.md.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/ \
    ./examples/autoscaler ./examples/intent-controller ./examples/externalgrpc

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
USER 65532:65532
EXPOSE 8085
ENTRYPOINT ["/autoscaler"]
