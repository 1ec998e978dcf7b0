import { shortDid } from "../../protocol/did.ts";
import { formatExpiry, formatTimestamp } from "../../protocol/record.ts";
import { notePayload, type Signature } from "../../protocol/signing.ts";
import { bodyLine } from "../../protocol/team/compact.ts";
import { MAX_VALUE_CHARS, sweepSingleLine } from "../../protocol/text.ts";
import { checkLength } from "../../rules/checks.ts";
import { isTeam } from "../../rules/limits.ts";
import type { SetNote } from "../../rules/notes/write.ts";
import { badField, Refusal } from "../../rules/refusals.ts";
import { jsonReply, type Reply, textReply } from "../http/reply.ts";
import { maxJsonBytes, readAttachedBody } from "../parameters/attached-body.ts";
import { type Fields, signatureFields, stringField } from "../parameters/fields.ts";
import { wantsJson } from "../parameters/lenient.ts";
import type { Call, Service } from "../service.ts";
import { type NoteOptions, readNoteOptions } from "./options.ts";
import { metaLine } from "./view.ts";

const sweptValue = (value: string): string => checkLength(sweepSingleLine(value), MAX_VALUE_CHARS);

export function writeNote(call: Call, service: Service): Promise<Reply> {
  return save(call, service, call.params.value || (call.query.get("value") ?? ""));
}

export function writeNoteSigned(call: Call, service: Service): Promise<Reply> {
  const { did, sig, nonce, value } = call.params;
  return save(call, service, value, { did, sig, nonce });
}

export async function postNote(call: Call, service: Service): Promise<Reply> {
  const body = await call.readBody(maxJsonBytes(service.settings));
  const value = stringField(body, "value");
  // A bad value is refused before a bad signature field.
  sweptValue(value);
  return save(call, service, value, signatureFields(body), body);
}

/** Every note write comes through here, by GET or POST, signed or not. */
async function save(
  call: Call,
  service: Service,
  unswept: string,
  signature?: Signature,
  body?: Fields,
): Promise<Reply> {
  const { store, signatures, settings, logger } = service;
  const { ns, key } = call.params;
  const value = sweptValue(unswept);
  const attached = isTeam(settings)
    ? await readAttachedBody(call, { unswept, isSigned: !!signature, fields: body }, settings)
    : undefined;
  if (signature) await signatures.check(signature, notePayload(ns, key, signature.nonce, value));

  const command: SetNote = {
    kind: "set",
    ns,
    key,
    value,
    signature,
    by: call.caller.tokenName,
    body: attached,
  };
  let options: NoteOptions | undefined;
  try {
    options = readNoteOptions(call, body, settings);
  } catch (error) {
    // For a GET, the protocol checks permissions before options, so the rules throw this later.
    if (body || !(error instanceof Refusal)) throw error;
    command.conditionRefusal = error.data;
  }
  const { rev, writtenAt, goesAt } = await store.write(Object.assign(command, options), call.caller.client);
  const ts = formatTimestamp(writtenAt);
  const bytes = Buffer.byteLength(value);
  if (settings.debug >= 3) logger.debug({ bytes, signed: !!signature }, "note stored");

  if (wantsJson(call.query))
    return jsonReply(
      {
        ns,
        key,
        bytes,
        ts,
        rev,
        expires: formatExpiry(goesAt),
        by: command.by,
        body: attached && { ...attached, text: undefined },
      },
      "never",
    );
  const signer = signature && !body ? ` signed by ${shortDid(signature.did)}` : "";
  // An old client, whose text has become a body unasked, expects one line.
  const footer =
    attached && attached.text !== unswept
      ? `${bodyLine(attached.bytes, `${call.prefix}/kv/${ns}/${key}`)}\n`
      : "";
  const reply = textReply(`ok ${ns}/${key} ${bytes}B ${ts}${signer}\n${footer}`, "never");
  if (options?.meta) reply.lastLine = metaLine(rev, goesAt);
  return reply;
}

export async function deleteNote(call: Call, service: Service): Promise<Reply> {
  const body = call.method === "POST" ? await call.readBody() : undefined;
  const { query, caller } = call;
  const { ns, key } = call.params;
  const { ifValue, ifRev, ifAbsent, ttlMs } = readNoteOptions(call, body, service.settings);
  if (ifAbsent || ttlMs !== undefined) {
    throw badField(ifAbsent ? "if_absent" : "ttl", "a delete takes only if and if_rev.");
  }
  const ts = formatTimestamp(
    await service.store.write({ kind: "delete", ns, key, ifValue, ifRev }, caller.client),
  );
  return wantsJson(query)
    ? jsonReply({ ns, key, deleted: true, ts }, "never")
    : textReply(`ok ${ns}/${key} deleted ${ts}\n`, "never");
}
