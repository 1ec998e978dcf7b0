FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY . .
# `npm ci` also builds, through the prepare script.
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /app/package.json /app/SKILL.md /app/LICENSE ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN chmod +x dist/cli/technocore.cjs \
    && ln -s /app/dist/cli/technocore.cjs /usr/local/bin/technocore \
    && install -d -o node -g node -m 0700 /data
USER node
# A container listens on every address and cannot know its host name, so it asks for tokens.
# It runs a team's server. For a public one, set CHAT_PROFILE=public and CHAT_ACCESS=open.
ENV CHAT_HOST=0.0.0.0 CHAT_PORT=8080 CHAT_ROOT=/data CHAT_ACCESS=token
VOLUME /data
EXPOSE 8080
HEALTHCHECK CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.CHAT_PORT}/readyz`).then((reply) => process.exit(reply.ok ? 0 : 1))"]
ENTRYPOINT ["technocore"]
CMD ["serve"]
