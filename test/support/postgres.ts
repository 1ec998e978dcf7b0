import { randomBytes } from "node:crypto";
import pg from "pg";

export { freePort } from "../../bench/harness/ports.ts";
export { PASSWORD, postgresPrograms, startCluster } from "../../bench/postgres/cluster.ts";

export async function sql(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** The URL of a new, empty database. */
export async function createDatabase(clusterUrl, name = `t${randomBytes(6).toString("hex")}`) {
  const exists = await sql(`${clusterUrl}/postgres`, `SELECT FROM pg_database WHERE datname = '${name}'`);
  if (exists.length === 0) await sql(`${clusterUrl}/postgres`, `CREATE DATABASE ${name}`);
  return `${clusterUrl}/${name}`;
}
