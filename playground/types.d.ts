// What the server sends.

export type Cell = string | number | bigint | boolean | null | number[];
export type Row = Record<string, Cell>;

export interface Stretch {
  start: string;
  end: string;
}

export interface Field {
  name: string;
  alias: string | null;
  description: string | null;
  type: string;
  unit?: string | null;
  rule?: string | null;
}

export interface TopicRow {
  topic: string;
  alias: string | null;
  description: string | null;
  timezone: string;
  granularity: string;
  end: string | null;
}

export interface Topic extends TopicRow {
  dimensions: Field[];
  metrics: Field[];
}

export interface Answer {
  columns: { name: string; type: string }[];
  rows: Row[];
  totals?: Row;
  meta: {
    granularity: string | null;
    tables: (Stretch & { table: string; source: string; metrics: string[] })[];
    partialBuckets: string[];
    warnings: (Partial<Stretch> & { code: string; message: string; metrics?: string[] })[];
  };
}

export interface Stage {
  name: string;
  state: string;
  fraction: number | null;
  mapPercent: number | null;
  reducePercent: number | null;
}

export interface Job {
  jobId: string;
  status: "PENDING" | "RUNNING" | "COMPLETED" | "FAILED" | "CANCELLED";
  topic: string | null;
  rows: number;
  progress: { fraction: number | null; rowsRead: number | null; stages: Stage[]; notes: string[] };
  warnings: { message: string }[];
  error: { detail: string } | null;
}

export interface Route {
  metric: string | null;
  stretches: (Stretch & { table: string; source: string })[];
  gaps: Stretch[];
  passedOver: { table: string; reason: string }[];
}

export interface Step extends Partial<Stretch> {
  step: string;
  note?: string;
  routes: Route[];
  statements: (Stretch & { table: string; source: string; sql?: string })[];
}

export interface Table {
  table: string;
  source: string;
  granularity: string;
  dimensions: string[];
  metrics: string[];
  holds: { start: string | null; end: string | null } | null;
}

export interface Plan extends Partial<Stretch> {
  steps: Step[];
  tables?: Table[];
}
