// Draws a report's charts from the data that stands beside each.

import { Chart } from "./chart/chart.js";

for (const host of document.querySelectorAll("figure > .chart")) {
  const data = host.nextElementSibling?.textContent;
  if (host instanceof HTMLElement && data) new Chart(host, JSON.parse(data), Infinity);
}
