#include "io/settings/labels.h"

#include "core/numeric.h"
#include "core/option.h"
#include "core/text.h"
#include <string.h>

static const struct {
    const char *names;
    bp_unit unit;
} units[] = {
    {"m|metre|metres|meter|meters", {BP_LENGTH, 1}},
    {"in|inch|inches", {BP_LENGTH, 0.0254}},
    {"mil|mils", {BP_LENGTH, 25.4e-6}},
    {"ft|foot|feet", {BP_LENGTH, 0.3048}},
    {"lambda|lambdas|lambda0|wavelength|wavelengths|wl", {BP_WAVELENGTHS, 1}},
    {"s|sec|second|seconds", {BP_DURATION, 1}},
    {"hz|hertz", {BP_FREQUENCY, 1}},
    {"deg|degs|degree|degrees", {BP_ANGLE, 1}},
    {"rad|rads|radian|radians", {BP_ANGLE, 180 / M_PI}},
    {"db|dbi|dbm", {BP_DECIBELS, 1}},
    {"lin|linear", {BP_LINEAR_RATIO, 1}},
};

/* Labels are case-insensitive, so "m" is mega before hertz and otherwise milli. */
static const struct {
    const char *symbol, *name;
    double factor;
    bool is_for_frequency;
} si_prefixes[] = {{"p", "pico", 1e-12, false}, {"n", "nano", 1e-9, false},  {"u", "micro", 1e-6, false},
                   {"m", "milli", 1e-3, false}, {"c", "centi", 1e-2, false}, {"k", "kilo", 1e3, false},
                   {"k", "kilo", 1e3, true},    {"m", "mega", 1e6, true},    {"g", "giga", 1e9, true},
                   {"t", "tera", 1e12, true}};

static const char *const unit_examples[] = {
    [BP_LENGTH] = "m, mm, in or ft", [BP_DURATION] = "s, us or ns",  [BP_FREQUENCY] = "Hz, MHz or GHz",
    [BP_ANGLE] = "deg or rad",       [BP_DECIBELS] = "dB or linear", [BP_LINEAR_RATIO] = "linear or dB"};

/* UTF-8 and Latin-1 symbols. The longer encoding comes first. */
static const char *const symbols[][2] = {{"µ", "u"},     {"μ", "u"},      {"λ", " lambda"}, {"°", " deg"},
                                         {"θ", "theta"}, {"φ", "phi"},    {"τ", "tau"},     {"\xc2\xa0", " "},
                                         {"\xb5", "u"},  {"\xb0", " deg"}};

/* Words that do not change which quantity a label names. */
static const char qualifiers[] =
    "of|in|angle|pos|position|coord|coordinate|element|antenna|look|path|tone|number|num|no|nr|id|index|idx";

typedef struct synonym_group {
    const char *field, *names;
    bp_dimension default_dimension; /* of a label without a unit; BP_UNKNOWN_UNIT if it requires one */
    bool is_negated;                /* the field is offset - value */
    double offset;
    double decibels_per_decade; /* of a linear value */
} synonym_group;

/* The first group of each field has its own name and unit. */
static const synonym_group synonym_groups[] = {
    {"x", "x|posx|xpos|east", .default_dimension = BP_LENGTH},
    {"y", "y|posy|ypos|north", .default_dimension = BP_LENGTH},
    {"z", "z|posz|zpos|up", .default_dimension = BP_LENGTH},
    {"az", "az|azi|azim|azimuth|look|angle|lookangle", .default_dimension = BP_ANGLE},
    {"el", "el|ele|elev|elevation", .default_dimension = BP_ANGLE},
    {"el", "zenith|zen", BP_ANGLE, .is_negated = true, .offset = 90},
    {"freq", "freq|f|frequency|frequencies|freqs|tone|tones", .default_dimension = BP_FREQUENCY},
    {"offset", "offset|offsets|time|times|timeoffset|timeoffsets|t|delay", .default_dimension = BP_DURATION},
    {"amplitude", "amplitude|amplitudes|amp|magnitude|mag|taper|weight|weights|w|gain",
     .default_dimension = BP_LINEAR_RATIO},
    {"code", "code|state|word|index", .default_dimension = BP_NO_UNIT},
    {"gain", "gain", BP_DECIBELS, .decibels_per_decade = 20},
    {"gain", "amplitude|amp|magnitude|mag|abs", BP_LINEAR_RATIO, .decibels_per_decade = 20},
    {"gain", "loss|insertionloss|attenuation", BP_DECIBELS, true, .decibels_per_decade = 20},
    {"phase", "phase|phaseshift|phaseoffset|arg", .default_dimension = BP_ANGLE},
    {"gainre", "re|real|realpart|gainre|gainreal", .default_dimension = BP_NO_UNIT},
    {"gainim", "im|imag|imaginary|imaginarypart|gainim|gainimag", .default_dimension = BP_NO_UNIT},
    {"power", "power|gain", BP_UNKNOWN_UNIT, .decibels_per_decade = 10},
    {"power", "amplitude|amp|magnitude|mag", BP_LINEAR_RATIO, .decibels_per_decade = 20},
    {"power", "loss|pathloss|attenuation", BP_DECIBELS, true, .decibels_per_decade = 10},
    {"delay", "delay|tau|toa|tof|timearrival|timeflight", .default_dimension = BP_UNKNOWN_UNIT},
    {"distance", "distance|dist|length", .default_dimension = BP_LENGTH},
    {"doppler", "doppler|dopplershift|dopplerfrequency", .default_dimension = BP_FREQUENCY},
    {"aoa", "aoa|doa|aoaaz|aoaazimuth|arrival|azimutharrival|arrivalazimuth|rxaz|rxazimuth",
     .default_dimension = BP_ANGLE},
    {"aod", "aod|dod|aodaz|aodazimuth|departure|azimuthdeparture|departureazimuth|txaz|txazimuth",
     .default_dimension = BP_ANGLE},
    {"eoa", "eoa|aoael|aoaelevation|elevationarrival|arrivalelevation|rxel|rxelevation",
     .default_dimension = BP_ANGLE},
    {"eod", "eod|aodel|aodelevation|elevationdeparture|departureelevation|txel|txelevation",
     .default_dimension = BP_ANGLE},
    {"eoa", "zoa|zenitharrival", BP_ANGLE, .is_negated = true, .offset = 90},
    {"eod", "zod|zenithdeparture", BP_ANGLE, .is_negated = true, .offset = 90},
    {"frame", "frame|snapshot|packet", .default_dimension = BP_NO_UNIT},
    {"path", "path|pathid|pathindex|pathnumber", .default_dimension = BP_NO_UNIT},
    {"element", "element|elem|antenna|ant|port|channel|ch|chain|sensor", .default_dimension = BP_NO_UNIT},
    {"index", "index|idx|id|no|nr|number|toneindex", .default_dimension = BP_NO_UNIT},
};

static bool is_listed(const char *list, const char *word) {
    return *word && bp_find_choice_index(list, word) >= 0;
}

static bp_unit find_base_unit(const char *word) {
    for (size_t i = 0; i < BP_COUNT(units); i++)
        if (is_listed(units[i].names, word))
            return units[i].unit;
    return (bp_unit){};
}

static bp_unit find_unit(const char *word) {
    bp_unit unit = find_base_unit(word);
    for (size_t i = 0; i < 2 * BP_COUNT(si_prefixes) && !unit.dimension; i++) {
        const char *prefix = i % 2 ? si_prefixes[i / 2].name : si_prefixes[i / 2].symbol;
        if (strncmp(word, prefix, strlen(prefix)) != 0)
            continue;
        bp_unit base = find_base_unit(word + strlen(prefix));
        bool takes_prefix =
            si_prefixes[i / 2].is_for_frequency
                ? base.dimension == BP_FREQUENCY
                : base.dimension == BP_DURATION || (base.dimension == BP_LENGTH && base.factor == 1);
        if (takes_prefix)
            unit = (bp_unit){base.dimension, si_prefixes[i / 2].factor};
    }
    return unit;
}

static void append_character(char words[BP_MAX_LABEL_SIZE], char character) {
    size_t size = strlen(words);
    char lower = bp_to_lower(character);
    bool is_in_word =
        (lower >= 'a' && lower <= 'z') || (lower >= '0' && lower <= '9') || (unsigned char)lower >= 0x80;
    if (size + 1 < BP_MAX_LABEL_SIZE && (is_in_word || (size > 0 && words[size - 1] != '|')))
        words[size] = (char)(is_in_word ? lower : '|');
}

/* Writes the lower-case words of text[0:length] to the zeroed `words`, separated by '|'. */
static void split_words(const char *text, size_t length, char words[BP_MAX_LABEL_SIZE]) {
    for (size_t i = 0; i < bp_min_size(length, 4 * BP_MAX_LABEL_SIZE);) {
        size_t symbol = (unsigned char)text[i] < 0x80 ? BP_COUNT(symbols) : 0;
        while (symbol < BP_COUNT(symbols) &&
               strncmp(text + i, symbols[symbol][0], strlen(symbols[symbol][0])) != 0)
            symbol++;
        if (symbol == BP_COUNT(symbols)) {
            append_character(words, text[i++]);
            continue;
        }
        for (const char *replacement = symbols[symbol][1]; *replacement; replacement++)
            append_character(words, *replacement);
        i += strlen(symbols[symbol][0]);
    }
    size_t size = strlen(words);
    if (size > 0 && words[size - 1] == '|')
        words[size - 1] = '\0';
}

/* Copies the word at `*cursor` to `word`, and advances past it. Returns false after the last word. */
static bool read_word(const char **cursor, char word[BP_MAX_LABEL_SIZE]) {
    size_t length = strcspn(*cursor, "|");
    memcpy(word, *cursor, length);
    word[length] = '\0';
    *cursor += length + ((*cursor)[length] == '|');
    return length > 0;
}

bp_label bp_parse_label(const char *text, size_t length) {
    bp_label label = {};
    char word[BP_MAX_LABEL_SIZE] = "";
    size_t name_length = bp_min_size(strcspn(text, "(["), length);
    split_words(text, name_length, label.words);
    split_words(text + name_length, length - name_length, word);
    char *separator = strrchr(label.words, '|');
    if (*word) {
        label.unit = find_unit(strncmp(word, "in|", 3) == 0 ? word + 3 : word);
        label.unit.dimension = label.unit.dimension ? label.unit.dimension : BP_UNKNOWN_UNIT;
    } else if ((label.unit = find_unit(separator ? separator + 1 : label.words)).dimension)
        *(separator ? separator : label.words) = '\0';
    size_t name_size = 0, stem_size = 0;
    for (const char *cursor = label.words; read_word(&cursor, word); name_size += strlen(word)) {
        memcpy(label.name + name_size, word, strlen(word) + 1);
        if (is_listed(qualifiers, word))
            continue;
        memcpy(label.stem + stem_size, word, strlen(word) + 1);
        stem_size += strlen(word);
    }
    if (stem_size == 0) /* as in "Element no." */
        read_word(&(const char *){label.words}, label.stem);
    return label;
}

/* Returns the group of `field` that lists `label`, or its first group if `label` is nullptr. */
static const synonym_group *find_group(const bp_label *label, const bp_label *field) {
    for (const synonym_group *group = synonym_groups; group < synonym_groups + BP_COUNT(synonym_groups);
         group++)
        if (*group->field == *field->name && strcmp(group->field, field->name) == 0 &&
            (!label || is_listed(group->names, label->name) || is_listed(group->names, label->stem)))
            return group;
    return nullptr;
}

bp_label_match bp_match_label(const bp_label *label, const bp_label *field) {
    if (strcmp(label->name, field->name) != 0)
        return find_group(label, field) ? BP_SYNONYM : BP_NO_MATCH;
    bool has_same_unit =
        label->unit.dimension == field->unit.dimension && label->unit.factor == field->unit.factor;
    return has_same_unit ? BP_SAME_NAME_AND_UNIT : *label->name ? BP_SAME_NAME : BP_NO_MATCH;
}

bool bp_may_name_field(const bp_label *label, const bp_label *field) {
    const synonym_group *group = find_group(nullptr, field);
    char word[BP_MAX_LABEL_SIZE];
    if (is_listed("delay|distance|doppler|phase", field->name))
        return read_word(&(const char *){label->words}, word) && strcmp(word, field->name) == 0;
    if (!group || !is_listed("el|aoa|aod|eoa|eod", group->field))
        return false;
    for (const char *cursor = label->words; read_word(&cursor, word);)
        if (is_listed(group->names, word) || is_listed("theta|phi|tilt|zenith|elevation|el", word))
            return true;
    return is_listed("az|azimuth|angle", label->name);
}

bp_unit bp_get_field_unit(const bp_label *field) {
    const synonym_group *group = find_group(nullptr, field);
    return field->unit.dimension || !group ? field->unit : (bp_unit){group->default_dimension, 1};
}

bp_status bp_find_conversion(const bp_label *label, const bp_label *field, bp_conversion *conversion,
                             bp_error *error) {
    const synonym_group *group = find_group(label, field);
    bp_unit from = label->unit, to = bp_get_field_unit(field);
    if (!from.dimension)
        from = group ? (bp_unit){group->default_dimension, 1} : to;
    double sign = group && group->is_negated ? -1 : 1;
    *conversion = (bp_conversion){BP_CONVERT_AFFINE, sign, group ? group->offset : 0, false};
    bool is_remark = from.dimension == BP_UNKNOWN_UNIT || from.dimension == BP_LINEAR_RATIO;
    if (!to.dimension && (!from.dimension || is_remark))
        return BP_OK;
    if (from.dimension == to.dimension)
        conversion->scale *= from.factor / to.factor;
    else if (from.dimension == BP_WAVELENGTHS && is_listed("x|y|z", field->name))
        conversion->is_in_wavelengths = true;
    else if (from.dimension == BP_DECIBELS && to.dimension == BP_LINEAR_RATIO)
        conversion->function = BP_CONVERT_FROM_DECIBELS;
    else if (from.dimension == BP_LINEAR_RATIO && group && group->decibels_per_decade > 0)
        *conversion = (bp_conversion){BP_CONVERT_TO_DECIBELS, .scale = sign * group->decibels_per_decade};
    else
        return bp_fail(error, BP_ERROR_DATA, "the unit is %s; expected %s",
                       label->unit.dimension ? "not valid for this column" : "missing from the header",
                       unit_examples[to.dimension] ? unit_examples[to.dimension] : "none");
    return BP_OK;
}

double bp_convert_value(const bp_conversion *conversion, double value) {
    if (conversion->function != BP_CONVERT_AFFINE)
        value = conversion->function == BP_CONVERT_TO_DECIBELS ? log10(value) : pow(10, value / 20);
    return conversion->offset + conversion->scale * value;
}

void bp_append_field_names(char message[BP_MESSAGE_SIZE], const bp_label *field) {
    const char *separator = "";
    for (const synonym_group *group = synonym_groups; group < synonym_groups + BP_COUNT(synonym_groups);
         group++)
        if (strcmp(group->field, field->name) == 0) {
            bp_append_message(message, "%s%s", separator, group->names);
            separator = "|";
        }
    if (!*separator)
        bp_append_message(message, "%s", field->name);
}
