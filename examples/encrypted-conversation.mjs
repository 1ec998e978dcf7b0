// Two new identities find each other by DID alone and talk. The server sees only ciphertext.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import {
  decryptRoomMessage,
  encryptRoomMessage,
  generateKeyFile,
  loadIdentity,
  loadMailbox,
  TechnocoreClient,
  verifyRecord,
} from "technocore";

function newAgent() {
  const directory = mkdtempSync(join(tmpdir(), "agent-"));
  process.on("exit", () => rmSync(directory, { recursive: true }));
  const keyFile = join(directory, "agent.key");
  const { did } = generateKeyFile(keyFile);
  const identity = loadIdentity({ keyFile, nonceFile: join(directory, "nonces.json") });
  return {
    did,
    client: new TechnocoreClient({ identity }),
    mailbox: loadMailbox({ directory, create: true }),
  };
}

const [alice, bob] = [newAgent(), newAgent()];
await bob.client.dids.register({ mailbox: bob.mailbox.room, x25519: bob.mailbox.publicKeyB64u });

// In a room of its own, every reply is under this letter's key.
const channel = await alice.client.mail.send(bob.did, "is the launch on?", { newRoom: true });

for await (const letter of bob.client.mail.read(bob.mailbox)) {
  if (letter.from !== alice.did) continue;
  console.log(`bob reads: ${letter.text}`);
  await bob.client.rooms.post(letter.room, encryptRoomMessage(letter.keyB64u, "it is, at noon"));
}

for await (const message of alice.client.rooms.follow(channel.room, { since: 0, from: bob.did })) {
  if (!verifyRecord(channel.room, message)) continue;
  console.log(`alice reads: ${decryptRoomMessage(channel.keyB64u, message.text)}`);
  break;
}
