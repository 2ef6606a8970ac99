// Node positions. They are computed here, for the cases on screen, because laying out thousands of graphs
// beforehand would take minutes.

function hopCounts(count, edges) {
  const neighbours = Array.from({ length: count }, () => []);
  for (const [a, b] of edges) {
    neighbours[a].push(b);
    neighbours[b].push(a);
  }
  const hops = neighbours.map((_, start) => {
    const row = Array(count).fill(Infinity);
    const queue = [start];
    row[start] = 0;
    for (const node of queue) {
      for (const next of neighbours[node]) {
        if (row[next] === Infinity) row[queue[queue.push(next) - 1]] = row[node] + 1;
      }
    }
    return row;
  });
  const apart = 1 + Math.max(...hops.map((row) => Math.max(...row.filter(Number.isFinite)))) * 0.7;
  return hops.map((row) => row.map((length) => (length === Infinity ? apart : length)));
}

// Zheng, Pawar and Goodman's stress descent: each pair in turn moves toward its distance in hops.
function relax(hops) {
  let seed = 1; // a case looks the same each time
  const random = () => (seed = (seed * 16807) % 2147483647) / 2147483647;
  const points = hops.map(() => [random(), random()]);
  const pairs = hops.flatMap((row, a) => row.slice(0, a).map((length, b) => [a, b, length]));
  for (let end = pairs.length - 1; end > 0; end--) {
    const other = Math.floor(random() * (end + 1));
    [pairs[end], pairs[other]] = [pairs[other], pairs[end]];
  }
  const first = pairs.reduce((most, pair) => Math.max(most, pair[2]), 1) ** 2;
  const rounds = 60;
  for (let round = 0; round <= rounds; round++) {
    const rate = first * (0.01 / first) ** (round / rounds);
    for (const [a, b, length] of pairs) {
      const p = points[a], q = points[b], dx = p[0] - q[0], dy = p[1] - q[1];
      const now = Math.sqrt(dx * dx + dy * dy) || 1e-6;
      const step = (Math.min(1, rate / (length * length)) * (now - length)) / (2 * now);
      p[0] -= step * dx, p[1] -= step * dy, q[0] += step * dx, q[1] += step * dy;
    }
  }
  return points;
}

// The graph with its long axis level, in the middle of a box.
function layOut(count, edges, [width, height], [marginX, marginY]) {
  if (!count) return [];
  const loose = relax(hopCounts(count, edges));
  const mean = (term) => loose.reduce((sum, point) => sum + term(point), 0) / count;
  const [cx, cy] = [mean(([x]) => x), mean(([, y]) => y)];
  const angle = Math.atan2(mean(([x, y]) => 2 * (x - cx) * (y - cy)), mean(([x, y]) => (x - cx) ** 2 - (y - cy) ** 2)) / 2;
  const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  const level = loose.map(([x, y]) => [x * cos + y * sin, y * cos - x * sin]);
  const [[left, right], [top, bottom]] = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...level.map((point) => point[axis]))));
  const [fitX, fitY] = [(width - 2 * marginX) / (right - left), (height - 2 * marginY) / (bottom - top)];
  const zoom = Math.min(fitX, fitY, width / 3);
  const zoomX = Math.min(fitX, 1.3 * zoom); // labels are wide
  return level.map(([x, y]) => [width / 2 + (x - (left + right) / 2) * zoomX, height / 2 + (y - (top + bottom) / 2) * zoom]);
}
