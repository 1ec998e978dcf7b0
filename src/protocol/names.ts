export const NAME_PATTERN = /^[a-z0-9][a-z0-9_-]{0,47}$/;

export function isName(candidate: string): boolean {
  return NAME_PATTERN.test(candidate);
}

export const EVENTS_ROOM = "events";

/** Namespaces whose keys are room names. */
export const TOPICS = "topic";
export const ROOM_OWNERS = "room-owners";
export const ROOM_ALLOW = "room-allow";
export const ROOM_NONCE = "room-nonce";

export const EMPTY_ALLOW_LIST = "none";

const hasMarker = (marker: string): ((name: string) => boolean) => {
  const pattern = new RegExp(`^(?:(?:p|mb|d|e)-)*${marker}-`);
  return (name) => pattern.test(name);
};

// A name's classes are its leading `<marker>-` pieces, so `mb-p-x` has two and `x-p-y` has none.

/** Class `p`: never listed or announced. Whoever has the name can read it. */
export const isPrivate = hasMarker("p");
/** Class `mb`: takes signed writes only. */
export const isMailbox = hasMarker("mb");
/** Class `d`: can be claimed by a DID. */
export const isOwnable = hasMarker("d");
/** Class `e`: its records expire. */
export const isEphemeral = hasMarker("e");
/** Whether the name is in any class. One that is not is called open. */
export const hasClass = hasMarker("(?:p|mb|d|e)");

/** The values of `/rooms?kind=`. */
export const ROOM_KINDS = {
  open: (name: string): boolean => !hasClass(name),
  mailbox: isMailbox,
  ownable: isOwnable,
  ephemeral: isEphemeral,
};

export type RoomKind = keyof typeof ROOM_KINDS;
