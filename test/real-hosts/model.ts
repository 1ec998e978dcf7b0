import { EventEmitter, on, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

// Each API turns a step into the events of a streamed reply. A step is a tool call, or `undefined` to end the turn.

const LAST_WORDS = "Finished.";

/** Here a step can also be `{ words }`, which ends the turn with those. */
export function anthropicApi(step, id) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const message = {
    id: `msg_${id}`,
    type: "message",
    role: "assistant",
    model: "scripted",
    content: [],
    usage,
  };
  const [content_block, delta] = step?.name
    ? [
        { type: "tool_use", id, name: step.name, input: {} },
        { type: "input_json_delta", partial_json: JSON.stringify(step.args) },
      ]
    : [
        { type: "text", text: "" },
        { type: "text_delta", text: step?.words ?? LAST_WORDS },
      ];
  return [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: step?.name ? "tool_use" : "end_turn" }, usage },
    { type: "message_stop" },
  ];
}

/** Here a step is the output item itself, since this API has several kinds of call. */
export function responsesApi(step, id) {
  const words = { type: "message", role: "assistant", content: [{ type: "output_text", text: LAST_WORDS }] };
  return [
    { type: "response.created", response: { id } },
    { type: "response.output_item.done", item: step ? { ...step, call_id: id } : words },
    { type: "response.completed", response: { id } },
  ];
}

export function geminiApi(step) {
  const parts = [step ? { functionCall: step } : { text: LAST_WORDS }];
  return [{ candidates: [{ content: { role: "model", parts }, finishReason: "STOP" }] }];
}

let replies = 0;

/** A model on loopback whose every reply the test gives. The host waits meanwhile, as it would for a real one. */
export async function startModel(api) {
  const news = new EventEmitter();
  const requests = on(news, "request");
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body || /count_?tokens/i.test(request.url)) return response.writeHead(404).end();
    const reply = (step) => {
      response.writeHead(200, { "content-type": "text/event-stream" });
      for (const event of api(step, `call_${++replies}`))
        response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
      response.end();
    };
    // A request without tools, or for a fixed format, is one of the host's own errands, such as finding a title.
    if (body.tools?.length && !body.text?.format) news.emit("request", { body, reply });
    else reply(undefined);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    nextRequest: async () => (await requests.next()).value[0],
  };
}
