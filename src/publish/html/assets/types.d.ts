// The JSON that the page reads, as docs/api.md describes it, and the data of a chart.

export type Unit = "percent" | "amount";
export type Measure = "var" | "es" | "forecast_var" | "forecast_es" | "loss";
export type Status =
  "breach" | "alarm" | "stale" | "old" | "doubt" | "shock" | "near_limit" | "warming" | "closed" | "calm";

export interface Session {
  name: string | null;
  may_operate: boolean;
}

export interface Overview {
  now: string;
  total: number;
  books: number;
  counts: Record<Status, number>;
  faults: string[];
  breadth: MarketFinding[];
  trouble_below: TroubleBelow[];
  matching: number;
  series: Series[];
}

export interface TroubleBelow {
  book: string;
  status: Status;
  count: number;
  names: string[];
}

export interface MarketFinding {
  id: string | null;
  acknowledged: boolean;
  horizon_seconds: number;
  beyond: number;
  watched: number;
  worst: { series: string }[];
}

export interface Series {
  series: string;
  kind: string;
  book: boolean;
  unit: Unit;
  returns: "log" | "simple" | "difference" | null;
  status: Status[];
  recent_shock: boolean;
  stale_cause: string | null;
  doubts: string[];
  observations: number;
  observations_to_warm: number;
  horizon_seconds: number | null;
  last_time: string | null;
  open_loss: number;
  last_loss: number | null;
  companions: string[];
  window: number;
  confidence: number;
  levels: Level[];
  warming_levels: { level: number; observations_to_warm: number }[];
  configured_levels: number[];
  limits: Limit[];
}

export interface Level {
  level: number;
  var: number;
  var_lower: number;
  var_upper: number;
  es: number;
  es_lower: number;
  es_upper: number;
  forecast_var: number;
  forecast_es: number;
  cusum_ratio: number;
  alarm: Alarm | null;
  backtest: Verdict | null;
  backtest_overall: Verdict | null;
  forecast_backtest: Verdict | null;
  forecast_backtest_overall: Verdict | null;
}

export interface Verdict {
  forecasts: number;
  exceptions: number;
  expected: number;
  zone: "green" | "amber" | "red";
}

export interface TimedLoss {
  time: string;
  loss: number;
}

export interface Evidence {
  level: number;
  change_time: string;
  statistic: number;
  threshold: number;
  es_before: number;
  es_after: number;
  worst_losses: TimedLoss[];
}

export interface Alarm extends Evidence {
  id: string;
  time: string;
  open: boolean;
  acknowledged: boolean;
  es_since_break: number;
}

export interface Limit {
  measure: Measure;
  limit: number;
  utilization: number;
  state: "within" | "warning" | "breached";
  breach_id: string | null;
  acknowledged: boolean;
  raised_until: string | null;
}

/** The optional fields belong to some kinds of event only. */
export interface JournalEvent {
  id: string;
  event: string;
  series: string;
  time: string;
  message: string;
  settings: { kind: string; returns: string };
  actor?: string;
  reason?: string;
  level?: number;
  direction?: "up" | "down";
  change_time?: string;
  value?: number;
  loss?: number;
  note?: string;
  acknowledged_id?: string;
  withdrawn_id?: string;
}

export interface History {
  level: number;
  unit: Unit;
  earlier: number;
  later: number;
  time: string[];
  loss: number[];
  var: (number | null)[];
  es: (number | null)[];
  es_lower: (number | null)[];
  es_upper: (number | null)[];
  forecast_var: (number | null)[];
  forecast_es: (number | null)[];
  cusum_ratio: (number | null)[];
}

export interface Mark {
  kind: "rise" | "fall" | "breach" | "shock" | "trade";
  time: string;
  /** When the change behind a break began. */
  since?: string | null;
  value?: number | null;
  text: string;
}

export interface ChartData {
  history: History;
  marks: Mark[];
  limits: Pick<Limit, "measure" | "limit">[];
  regimes: { from: string; to: string; value: number; lower: number; upper: number }[];
  /** The period that has not closed yet. */
  open?: { loss: number; forecast_es: number };
}

export interface BookNode extends Series {
  parents: string[];
  children: string[];
}

export interface Book extends BookNode {
  unpriced_share: number;
  holdings: Holding[];
  instruments: Holding[];
  diversification: number | null;
  worst_periods: (TimedLoss & { parts: { series: string; loss: number }[] })[];
  ten_periods: { level: number; es: number }[];
  es_change: { since: string; from_trades: number; from_markets: number } | null;
  stress: { scenario: string; loss: number | null; es: number | null; without_data: string[] }[];
}

export interface Holding {
  series: string;
  book: boolean;
  amount: number;
  position?: { quantity: number };
  unpriced: number;
  es_contributions: (number | null)[];
  forecast_es_contributions: (number | null)[];
  incremental_es: number | null;
}

export interface Comparison {
  before: Book;
  after: Book;
}
