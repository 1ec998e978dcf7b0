export const COMMIT_CHANNEL = "technocore";
/** A server that falls further behind than this drops its caches instead. */
const COMMITS_KEPT = 10_000;
/** Beyond this many missed commits, dropping the caches is cheaper than reading them all. */
export const MOST_COMMITS_READ = 1000;
export const LONGEST_RESERVATION_MS = 5000;

/**
 * Part of format 2, so a change to it needs a migration. It takes the writers' lock, checks that a batch's reads still
 * hold, saves the batch and commits, all without waiting for its caller. So no server can stall while it has the lock.
 *
 * If the reads no longer hold, it returns them afresh and reserves the next commit for that batch. Batches with later
 * tickets then wait until it has been tried again, or until the reservation ends, so none can lose for ever.
 */
export const COMMIT_PROCEDURE = `
  CREATE PROCEDURE commit_batch(
    known_format integer, read_at bigint, heard_through bigint, sender text, ticket float8, reserve_ms integer,
    still_holds text, read_again text, read_values text[],
    change text, change_values text[], log_entry text, removes boolean,
    INOUT reply json
  ) LANGUAGE plpgsql AS $$
  DECLARE
    held technocore.state;
    holds boolean;
    merged jsonb;
  BEGIN
    LOOP
      PERFORM set_config('lock_timeout', '10s', true);
      SELECT * INTO held FROM technocore.state FOR UPDATE;
      EXIT WHEN (
        held.reserved_for < ticket AND
        held.reserved_until - clock_timestamp() BETWEEN '0' AND '${LONGEST_RESERVATION_MS} ms'
      ) IS NOT TRUE;
      ROLLBACK;
      PERFORM pg_sleep(0.001);
    END LOOP;

    holds := held.format = known_format AND held.version = read_at;
    IF held.format = known_format AND holds IS NOT TRUE THEN
      EXECUTE still_holds INTO holds USING read_values, held.totals::jsonb, held.removed_at;
    END IF;

    IF holds IS NOT TRUE THEN
      UPDATE technocore.state
        SET reserved_for = ticket, reserved_until = clock_timestamp() + reserve_ms * interval '1 ms';
      EXECUTE read_again INTO reply USING read_values;
      reply := json_build_object('fresh', reply);
    ELSE
      reply := json_build_object('version', held.version, 'commits', ARRAY(
        SELECT json::json FROM technocore.commits WHERE version > heard_through ORDER BY version LIMIT ${MOST_COMMITS_READ}
      ));
      IF change IS NULL THEN
        UPDATE technocore.state SET reserved_for = NULL WHERE reserved_for = ticket;
      ELSE
        EXECUTE change INTO merged USING change_values, held.totals::jsonb;
        UPDATE technocore.state SET
          version = version + 1,
          totals = merged,
          removed_at = CASE WHEN removes THEN version + 1 ELSE removed_at END,
          reserved_for = nullif(reserved_for, ticket);
        INSERT INTO technocore.commits VALUES (held.version + 1, log_entry);
        DELETE FROM technocore.commits WHERE version = held.version + 1 - ${COMMITS_KEPT};
        PERFORM pg_notify('${COMMIT_CHANNEL}', (held.version + 1) || ' ' || sender);
      END IF;
    END IF;

    -- Data is synced whatever the setting says. A reservation need not survive a crash.
    IF merged IS NULL THEN
      PERFORM set_config('synchronous_commit', 'off', true);
    ELSIF current_setting('synchronous_commit') = 'off' THEN
      PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    COMMIT;
  END $$`;
