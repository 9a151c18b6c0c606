# Every image is a target of this file. It keeps to what Docker 20.10's built-in frontend understands.
ARG BASE=debian:bookworm-slim

# With --bootstrap, BASE names this stage.
FROM scratch AS bootstrap
ADD rootfs.tar /

FROM ${BASE} AS base
RUN --mount=target=/build,source=scripts \
    sh /build/install.sh bash ca-certificates curl git jq python3 ripgrep \
    && sh /build/add-user.sh
USER sandbox
WORKDIR /home/sandbox
CMD ["sleep", "infinity"]

FROM base AS common
USER root
RUN --mount=target=/build,source=scripts \
    sh /build/install.sh build-essential cargo coreutils file golang-go grep libasound2-dev \
        nodejs npm pkg-config rustc unzip wget
USER sandbox

FROM ${BASE} AS chromium
RUN --mount=target=/build,source=scripts sh /build/chromium.sh && sh /build/add-user.sh

FROM chromium AS browser
# Last, so that a new version rebuilds in seconds and needs no network.
COPY --chmod=755 sandbox-browser-entrypoint /usr/local/bin/openclaw-sandbox-browser
USER sandbox
WORKDIR /home/sandbox
EXPOSE 9222 5900 6080
HEALTHCHECK --interval=30s --timeout=10s --start-period=15s CMD ["openclaw-sandbox-browser", "healthcheck"]
CMD ["openclaw-sandbox-browser"]

FROM ${BASE} AS controller
RUN --mount=target=/build,source=scripts \
    sh /build/install.sh ca-certificates \
    && sh /build/add-user.sh \
    && install -d -o sandbox -g sandbox -m 700 /home/sandbox/.openclaw
COPY --chmod=755 sandbox-browser /usr/local/bin/sandbox-browser
USER sandbox
WORKDIR /home/sandbox
ENTRYPOINT ["sandbox-browser"]
CMD ["serve"]
