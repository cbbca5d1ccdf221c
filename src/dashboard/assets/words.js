// Numbers, times and statuses as people read them.
import {now} from './api.js';

/** @type {Record<Status, {label: string, tone: Tone}>} */
export const STATUSES = {
    UP: {label: 'Up', tone: 'good'},
    STARTING: {label: 'Starting', tone: 'busy'},
    OUT_OF_SERVICE: {label: 'Out of service', tone: 'quiet'},
    UNKNOWN: {label: 'Unknown', tone: 'warn'},
    DOWN: {label: 'Down', tone: 'bad'},
};

export const number = new Intl.NumberFormat('en', {maximumFractionDigits: 0}).format;
export const dateAndTime = new Intl.DateTimeFormat(undefined, {dateStyle: 'medium', timeStyle: 'medium'}).format;

const timeOfDay = new Intl.DateTimeFormat(undefined, {timeStyle: 'medium'}).format;

/**
 * With the date, unless it is today.
 * @param {number} moment
 */
export function time(moment) {
    return new Date(moment).toDateString() === new Date(now()).toDateString() ? timeOfDay(moment) : dateAndTime(moment);
}

/** @param {string[]} names */
export function listed(names) {
    return names.length > 5 ? `${names.slice(0, 4).join(', ')} and ${number(names.length - 4)} more` : names.join(', ');
}

/** @type {(count: number, noun: string) => string} */
export function plural(count, noun) {
    return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} ms */
export function duration(ms) {
    /** @type {[number, string][]} */
    const units = [[86400000, 'days'], [3600000, 'h'], [60000, 'min']];
    const [length, unit] = units.find(([length]) => ms >= 2 * length) || (ms >= 1000 ? [1000, 's'] : [1, 'ms']);
    return `${Math.floor(ms / length)}\u00a0${unit}`;
}

/** @param {number} ms */
export function age(ms) {
    return ms < 1000 ? 'just now' : `${duration(ms)} ago`;
}

/** @param {number} time */
export function ago(time) {
    return age(now() - time);
}

/**
 * The statuses that occur, healthiest first.
 * @param {Counts} counts
 */
export function occurring(counts) {
    const statuses = /** @type {Status[]} */ (Object.keys(STATUSES));
    return statuses.map(status => ({status, count: counts[status] || 0, ...STATUSES[status]})).filter(s => s.count > 0);
}

/** @param {string} name */
export function ruleInBrief(name) {
    return name.startsWith('asg:') ? `group ${name.slice('asg:'.length)}` : `rule ${name}`;
}
