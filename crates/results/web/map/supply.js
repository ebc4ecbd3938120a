// The way from a source to each bus.
"use strict";

/** Ways run over closed branches where there are any, and otherwise over open ones too. */
class SupplyTree {
  constructor({ name, branches, branch_name, branch_m, sources }, open) {
    const lines = [...branch_name.keys()].filter((branch) => /(^|\/)line\./.test(branch_name[branch]));
    this.linesWithoutLength = lines.filter((branch) => branch_m[branch] == null).length;
    // Switches often have no length, but with most lengths missing the distances would mislead.
    this.isInKilometres = this.linesWithoutLength < lines.length / 2;
    this.parent = new Int32Array(name.length).fill(-1);
    this.branch = new Int32Array(name.length).fill(-1);
    this.distance = new Float64Array(name.length).fill(NaN);

    const atBus = name.map(() => []);
    branches.forEach((ends, branch) => ends.forEach((bus) => atBus[bus].push(branch)));
    const [order, isOpen] = [[...sources], new Set(open)];
    for (const source of sources) this.distance[source] = 0;
    const follow = (bus, branch) => {
      const next = branches[branch][0] + branches[branch][1] - bus;
      if (!Number.isNaN(this.distance[next])) return;
      [this.parent[next], this.branch[next]] = [bus, branch];
      this.distance[next] = this.distance[bus] + (this.isInKilometres ? (branch_m[branch] ?? 0) / 1000 : 1);
      order.push(next);
    };
    // One open branch is crossed at a time, so that each part behind is entered only once.
    const waiting = [];
    let [visited, crossed] = [0, 0];
    while (visited < order.length || crossed < waiting.length) {
      if (visited === order.length) {
        follow(...waiting[crossed++]);
        continue;
      }
      const bus = order[visited++];
      for (const branch of atBus[bus]) {
        if (isOpen.has(branch)) waiting.push([bus, branch]);
        else follow(bus, branch);
      }
    }
  }

  /** From a bus back to its source. */
  wayFrom(bus) {
    const way = [bus];
    while (this.parent[way.at(-1)] >= 0) way.push(this.parent[way.at(-1)]);
    return way;
  }

  get distanceTitle() {
    return this.isInKilometres ? "Distance from the source (km)" : "Branches from the source";
  }
}
