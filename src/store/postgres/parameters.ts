/**
 * The values of a generated statement. They travel as one array, so that the commit procedure can pass them on, and
 * so that no user's text is part of the SQL that PostgreSQL may log.
 */
export class Parameters {
  readonly values: string[] = [];

  /** @returns SQL for the value. */
  bind(value: string | number): string {
    return typeof value === "number" ? `(${value})` : `($1::text[])[${this.values.push(value)}]`;
  }

  json(value: unknown, type: "json" | "jsonb" = "json"): string {
    return `${this.bind(JSON.stringify(value))}::${type}`;
  }
}
