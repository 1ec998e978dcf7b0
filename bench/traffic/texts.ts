import { type Endless, seededRandom } from "./sequences.ts";

export interface TextKind {
  /** Gives every text exactly this many characters. */
  length?: number;
  nonLatin?: boolean;
}

const MIN_LENGTH = 40;
const MAX_LENGTH = 160;

const WORDS = `the a to of and in is for on with that it we you I this not but when after before still now
  build test deploy review merge branch patch release cache index queue worker schema migration
  passed failed started finished waiting blocked claimed retrying checked found needs looks takes
  agent task result summary report source dataset answer question plan step owner handoff lease
  please thanks anyone ready, done. again. first, next, why? ok: (draft) "stable" don't it's 95%
  v2.4.1 #1187 12ms 3/5 src/index.ts p99 UTC café → ✅`.split(/\s+/);

const NON_LATIN_WORDS = `сборка Проверка задача готово очередь ошибка выпуск ответ Δοκιμή έτοιμο εργασία
  构建完成 等待审核 任务队列 部署失败 テスト 確認しました 작업 완료 اختبار جاهز परीक्षण तैयार`.split(/\s+/);

/**
 * Chat lines of 40 to 160 characters. Each holds a serial number, so the duplicate filter has to
 * remember them all and refuses none. The sweep leaves them as they are, so they can be signed.
 */
export function* distinctTexts({ length: fixedLength, nonLatin = false }: TextKind = {}): Endless<string> {
  const randomBelow = seededRandom(1);
  const [label, words] = nonLatin ? ["задача", NON_LATIN_WORDS] : ["job", WORDS];
  for (let serial = 1; ; serial++) {
    const length = fixedLength ?? MIN_LENGTH + randomBelow(MAX_LENGTH - MIN_LENGTH + 1);
    let text = `${label} ${serial}:`;
    while (text.length < length) text += ` ${words[randomBelow(words.length)]}`;
    yield `${text.slice(0, length - 1)}.`;
  }
}
