import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** Only the statement that saves a batch has this. */
export const SAVE = "CALL technocore.commit_batch";

/**
 * A TCP proxy in front of a database. `tamper(sent, link)` sees what a node sends, in Latin-1, and returns what to
 * pass on instead, if anything.
 */
export async function startRelay(databaseUrl, tamper = () => {}) {
  const url = new URL(databaseUrl);
  const { port } = url;
  const links = new Set();
  let isUp = true;
  const server = createServer({ noDelay: true }, (node) => {
    if (!isUp) return node.destroy();
    const database = connect({ host: "127.0.0.1", port, noDelay: true });
    const link = {
      send: (bytes) => links.has(link) && database.write(bytes, "latin1"),
      cut() {
        links.delete(link);
        node.destroy();
        database.destroy();
      },
      /** Swallows the database's answers, and cuts the link at the first that has `text`. */
      cutAtAnswer(text) {
        database
          .unpipe(node)
          .on("data", (answer) => answer.includes(text) && link.cut())
          .resume();
      },
    };
    links.add(link);
    for (const socket of [node, database]) socket.on("error", link.cut).on("close", link.cut);
    database.pipe(node);
    node.setEncoding("latin1").on("data", (sent) => link.send(tamper(sent, link) ?? sent));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  url.port = server.address().port;
  return {
    url: url.href,
    /** Drops every connection, and takes no more until `mend`. */
    sever() {
      isUp = false;
      for (const link of links) link.cut();
    },
    mend() {
      isUp = true;
    },
  };
}

/** A relay whose node listens on another channel than it thinks, and so is never notified. */
export const startDeafRelay = (databaseUrl) =>
  startRelay(databaseUrl, (sent) => sent.replace("LISTEN technocore", "LISTEN not_a_peep"));
