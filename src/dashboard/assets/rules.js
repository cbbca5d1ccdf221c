// The rules in force, and one rule with its instances.
import {actionButton} from './actions.js';
import {now} from './api.js';
import {h} from './dom.js';
import {historyCard} from './history.js';
import {instanceList} from './instances.js';
import {badge, blank, card, columns, facts, heading, link, moment, notice, pager, ruleLink, table} from './parts.js';
import {drainCard} from './reach.js';
import {href} from './routes.js';
import {getRecent} from './summary.js';
import {duration, listed, number, plural} from './words.js';

const PAGE_SIZE = 100;

/** @param {Record<string, unknown>} [values] */
function pairs(values) {
    return Object.entries(values || {}).map(([name, value]) => `${name}=${value}`);
}

/** @param {RuleRequest} rule */
function conditions({match: {metadata, ...fields}}) {
    return [...pairs(fields), ...pairs(metadata)].join(' and ');
}

/** @param {RuleRequest} rule */
function effect({status, metadata}) {
    const set = pairs(metadata).join(', ');
    return status ? `Drains${set && `, and sets ${set}`}` : `Sets ${set}`;
}

/** @param {RuleRequest} rule */
export function ruleInWords(rule) {
    return `${effect(rule)} where ${conditions(rule)}`;
}

/** @param {Rule} rule */
function ending({until}) {
    return until ? `in ${duration(Math.max(1000, until - now()))}` : 'when removed';
}

/** @param {Rule} rule */
function removeButton(rule) {
    const data = {action: 'removeRule', name: rule.name, summary: ruleInWords(rule)};
    return actionButton('Remove', data, {'class': 'risky', 'aria-label': `Remove ${rule.name}`});
}

/** @param {{notFollowing: {url: string}[]}} reply */
export function ignoredBy({notFollowing}) {
    return notFollowing.length > 0 &&
        `Rules are unknown to ${
            listed(notFollowing.map(peer => peer.url))}. Callers there use the instances as before.`;
}

/** @type {(route: Route) => Promise<View>} */
async function rulesView(route) {
    /** @type {RuleList} */
    const reply = await getRecent('rules');
    const first = Math.max(0, Math.floor(Number(route.query.after) || 0)), ignored = ignoredBy(reply);
    const list = table(reply.rules.slice(first, first + PAGE_SIZE), rule => rule.name, [
        ['Rule', 'lead', rule => [ruleLink(rule.name), h('div.hint', rule.reason)]],
        ['Where', 'text', conditions],
        ['Effect', 'text', effect],
        ['Instances', 'figure', rule => number(rule.matched)],
        ['Set', 'figure', rule => [moment(rule.since), rule.user && ` by ${rule.user}`]],
        ['Ends', 'figure', ending],
        ['Actions', 'actions', removeButton],
    ]);
    const body = h('section.card', [
        ignored && h('div.body', notice('warn', ignored)),
        reply.rules.length > 0 ? list
                               : blank('No rule is in force. One can drain a zone or a version, or weigh a canary.'),
        pager(route, first + PAGE_SIZE < reply.rules.length ? String(first + PAGE_SIZE) : null),
    ]);
    return {
        title: 'Rules',
        content: [heading('Rules', {tools: h('a.button', 'New rule', {href: href(['new-rule'])})}), body]
    };
}

/** @type {(rule: Rule, reply: RuleList) => Promise<Child>} */
async function progress({name, since}, reply) {
    const {instances: up} = await getRecent('counts', {rule: name, status: 'UP'});
    const obstacle = up > 0 ? `An override keeps ${plural(up, 'instance')} up.` : ignoredBy(reply);
    return drainCard(`rules/${encodeURIComponent(name)}`, since, obstacle);
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function ruleView(route, summary) {
    const name = route.path[1], above = link('Rules', href(['rules']));
    if (!name)
        return rulesView(route);
    /** @type {[RuleList, Element]} */
    const [reply, changes] = await Promise.all([getRecent('rules'), historyCard('History', {q: `rule=${name}`})]);
    const rule = reply.rules.find(each => each.name === name);
    if (!rule)
        return {title: name, content: [heading(name, {above, beside: badge('Not in force', 'quiet')}), changes]};
    const [{list}, drain] =
        await Promise.all([instanceList(route, summary, {rule: name}), rule.status && progress(rule, reply)]);
    const about = card('Rule', facts([
        ['Where', conditions(rule)],
        ['Effect', effect(rule)],
        ['Reason', rule.reason],
        ['Set', [moment(rule.since), rule.user && ` by ${rule.user}`]],
        ['Ends', ending(rule)],
    ]));
    const head = heading(name, {above, beside: badge('In force', 'busy'), tools: removeButton(rule)});
    return {title: name, content: [head, columns([drain, list], [about, changes])]};
}
