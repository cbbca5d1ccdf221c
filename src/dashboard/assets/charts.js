// Instances and renewals over the last hour.
import {get, now} from './api.js';
import {h, svg} from './dom.js';
import {blank, card} from './parts.js';
import {ago, number} from './words.js';

/** @typedef {{label: string, tone: string, values: number[]}} Series */

const SIZE = 100;

/** @type {{activity: Activity, until: number}|undefined} */
let cached;

async function loadActivity() {
    if (!cached || now() >= cached.until) {
        const activity = await get('activity');
        cached = {activity, until: now() + (activity.samples.length > 1 ? activity.intervalMs : 0)};
    }
    return cached.activity;
}

/**
 * A round number above `value`, whose half is whole.
 * @param {number} value
 */
function ceiling(value) {
    const magnitude = 10 ** Math.floor(Math.log10(Math.max(value, 10)) - 1);
    return [2, 4, 10, 12, 16, 20, 30, 40, 50, 60, 80].map(step => step * magnitude).find(top => top > value) ||
        100 * magnitude;
}

/** @type {(series: Series, top: number) => Element} */
function curve({tone, values}, top) {
    const points = values.map((value, index) => `${SIZE * index / (values.length - 1)},${SIZE * (1 - value / top)}`);
    return svg('g', {class: tone}, [
        svg('polygon', {points: `0,${SIZE} ${points.join(' ')} ${SIZE},${SIZE}`}),
        svg('polyline', {points: points.join(' ')}),
    ]);
}

/** @param {Series} series */
function describe({label, values}) {
    return `${label}: between ${number(Math.min(...values))} and ${number(Math.max(...values))}`;
}

/** @type {(title: string, samples: Activity['samples'], series: Series[]) => Element} */
function chart(title, samples, series) {
    if (samples.length < 2)
        return card(title, blank('The chart begins once the node has taken two samples.'));
    const top = ceiling(Math.max(...series.flatMap(({values}) => values)));
    const drawing = {viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: 'none', role: 'img'};
    const plot = h('div.chart', [
        h('div.levels', [top, top / 2, 0].map(level => h('span', number(level)))),
        svg('svg', {...drawing, 'aria-label': series.map(describe).join('. ')},
            [svg('path', {d: `M0 0H${SIZE}M0 ${SIZE / 2}H${SIZE}M0 ${SIZE}H${SIZE}`}), series.map(s => curve(s, top))]),
        h('div.span', [h('span', ago(samples[0].time)), h('span', 'now')]),
    ]);
    const legend =
        series.map(({label, tone, values}) => h(`span.key.${tone}`, `${number(values.at(-1) || 0)} ${label}`));
    return card(title, plot, h('div.legend', legend));
}

/**
 * Averaged over a minute: clients renew every 30 s, so single samples would only show their rhythm.
 * @param {Activity} activity
 */
function renewalsPerMinute({samples, intervalMs}) {
    const perMinute = 60000 / intervalMs;
    return samples.map((_, index) => {
        const recent = samples.slice(Math.max(0, index + 1 - perMinute), index + 1);
        return recent.reduce((sum, sample) => sum + sample.renewals, 0) * perMinute / recent.length;
    });
}

export async function activityCharts() {
    const activity = await loadActivity();
    const {samples} = activity;
    const registered = {label: 'registered', tone: 'quiet', values: samples.map(sample => sample.instances)};
    const up = {label: 'up', tone: 'good', values: samples.map(sample => sample.up)};
    const renewals = {label: 'a minute', tone: 'busy', values: renewalsPerMinute(activity)};
    return h('div.pair', [chart('Instances', samples, [registered, up]), chart('Renewals', samples, [renewals])]);
}
