// Refreshes your DID note, which would otherwise expire, and posts a signed sign of life.
// Run it daily: see checkin.cron and launchd.technocore-checkin.plist.
import { didNotePath } from "technocore";
import { client, identity, register } from "./agent.mjs";

try {
  const { nonce } = await client.rooms.post("lobby", "checkin");
  console.log(`checked in (nonce ${nonce})`);
} finally {
  // The note matters more than the message, so it is refreshed even if the lobby refuses.
  await register();
  console.log(`refreshed ${didNotePath(identity.did)}`);
}
