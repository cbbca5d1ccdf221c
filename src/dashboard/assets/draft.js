// A new rule: a form that lives in the URL, and the node's dry run of it.
import {actionButton} from './actions.js';
import {call, messageOf, Refusal, rulePath} from './api.js';
import {h} from './dom.js';
import {appLink, blank, card, choice, field, heading, instanceLink, link, notice, statusBadge, table, textBox} from './parts.js';
import {href} from './routes.js';
import {ignoredBy, ruleInWords} from './rules.js';
import {getRecent} from './summary.js';
import {listed, number, plural} from './words.js';

const MATCH_FIELDS = {
    app: 'Application',
    zone: 'Zone',
    host: 'Host',
    ip: 'IP address',
    id: 'Instance id'
};
const HOUR = 3600000;
const SHOWN = 100;

/** @type {{key: string, outcome: RuleOutcome}|undefined} */
let lastRun;

/** @param {string} text */
function readPairs(text = '') {
    const lines = text.split('\n').map(line => line.trim()).filter(Boolean);
    return Object.fromEntries(lines.map(line => {
        const at = line.indexOf('=');
        if (at < 1)
            throw new Refusal(400, `“${line}” is not KEY=VALUE.`);
        return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
    }));
}

/** @type {(query: Route['query']) => RuleRequest} */
function readRule(query) {
    const fields =
        Object.fromEntries(Object.keys(MATCH_FIELDS).filter(name => query[name]).map(name => [name, query[name]]));
    return {
        match: {...fields, ...query.metadata ? {metadata: readPairs(query.metadata)} : {}},
        status: query.keep ? null : 'OUT_OF_SERVICE',
        metadata: readPairs(query.set),
    };
}

/** @param {Route['query']} query */
function form(query) {
    const lines = (/** @type {string} */ name, /** @type {string} */ placeholder) =>
        h('textarea', query[name], {name, placeholder, rows: 2, spellcheck: 'false'});
    return h('form.body', [
        field('Name', textBox('name', query.name, {maxlength: 64})),
        h('h3', 'Match instances with all of'),
        h('div.fields', Object.entries(MATCH_FIELDS).map(([name, label]) => field(label, textBox(name, query[name])))),
        field('Metadata, one on each line', lines('metadata', 'such as version=2.4.0')),
        h('h3', 'Then'),
        h('div.fields',
            [
                field('Traffic', choice('keep', query.keep, [['', 'Drain them'], ['true', 'Leave them in service']])),
                field('For',
                    choice('hours', query.hours,
                        [['', 'Until removed'], ['1', '1 hour'], ['4', '4 hours'], ['24', '24 hours']])),
            ]),
        field('Set metadata, one on each line', lines('set', 'such as weight=1')),
    ]);
}

/**
 * A dry run walks the registry and holds up other rules, so it is repeated only after a change.
 * @type {(name: string, rule: RuleRequest, cursor: string|null) => Promise<RuleOutcome>}
 */
async function dryRun(name, rule, cursor) {
    const key = JSON.stringify([name, rule, cursor]);
    if (lastRun?.key !== key)
        lastRun = {key, outcome: await call('PUT', rulePath(name, {'dry-run': 'true', 'force': 'true'}), rule)};
    return lastRun.outcome;
}

/** @type {(a: Target, b: Target) => number} */
function inOrder(a, b) {
    return a.app.localeCompare(b.app) || a.id.localeCompare(b.id);
}

/** @type {(query: Route['query'], summary: Summary) => Promise<Child>} */
async function preview(query, {identity, cursor}) {
    if (!identity.mayOperate)
        return blank('A preview, like a rule, needs a login with the role “operate”.');
    const rule = readRule(query), {name} = query;
    if (Object.keys(rule.match).length === 0)
        return blank('Give a condition, and the instances that match appear here. Nothing changes until you confirm.');
    /** @type {[RuleOutcome, RuleList]} */
    const [outcome, {rules}] = await Promise.all([dryRun(name || 'unnamed', rule, cursor), getRecent('rules')]);
    const emptied = listed(outcome.emptied), ignored = ignoredBy(outcome),
          shown = outcome.instances.sort(inOrder).slice(0, SHOWN);
    const replaced = rules.find(each => each.name === name);
    const data = {action: 'setRule', name, rule: JSON.stringify(rule), summary: ruleInWords(rule), emptied};
    return [
        h('div.body',
            [
                h('div.line',
                    [
                        h('p',
                            [
                                h('strong', `It matches ${plural(outcome.matched, 'instance')} now`),
                                outcome.matched > 0 ? `, of which ${number(outcome.up)} would be up.` : '.'
                            ]),
                        name ? actionButton(
                                   'Set the rule', {...data, lasts: Number(query.hours) * HOUR}, {class: 'solid'})
                             : h('span.hint', 'Name it to set it'),
                    ]),
                emptied && notice('bad', `It would leave ${emptied} with no instance up.`),
                replaced && notice('warn', `It replaces the rule of this name: ${ruleInWords(replaced)}.`),
                ignored && notice('warn', ignored),
            ]),
        shown.length > 0 &&
            table(shown, each => JSON.stringify([each.app, each.id]),
                [
                    ['Instance', 'lead', each => [instanceLink(each), h('div.hint', each.host)]],
                    ['Would be', 'plain', each => statusBadge(each.status)],
                    ['Application', 'text', each => appLink(each.app)],
                ]),
        outcome.matched > shown.length && h('p.note', `and ${number(outcome.matched - shown.length)} more`),
    ];
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function draftView({query}, summary) {
    const outcome = await preview(query, summary).catch(error => {
        return error instanceof Refusal ? h('div.body', notice('bad', messageOf(error))) : Promise.reject(error);
    });
    const cards = h('div.columns.reversed', [card('Rule', form(query)), card('Preview', outcome)]);
    return {title: 'New rule', content: [heading('New rule', {above: link('Rules', href(['rules']))}), cards]};
}
