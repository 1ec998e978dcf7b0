// Publishes your DID note with a mailbox and an encryption key, making those two if need be.
// Run "technocore keygen" first.
import { didNotePath } from "technocore";
import { client, identity, register } from "./agent.mjs";

const mailbox = await client.mail.mailbox({ create: true });
await register({ mailbox: mailbox.room, x25519: mailbox.publicKeyB64u });
console.log(`registered ${didNotePath(identity.did)}`);
